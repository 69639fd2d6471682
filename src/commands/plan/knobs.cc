#include "commands/plan/knobs.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <algorithm>
#include <set>

#include "analysis/plan/candidate_search.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace xla_doctor {
namespace {

bool has_place_for(const std::string& name, const std::vector<std::string>& command) {
  return std::ranges::any_of(command, [&](const std::string& word) { return contains(word, "{" + name + "}"); });
}

// A comma that is in brackets, or follows a backslash, belongs to its value.
std::vector<std::string> items_in(std::string_view list) {
  std::vector<std::string> items(1);
  int depth = 0;
  for (const char c : list) {
    depth += contains("([{", {&c, 1}) ? 1 : contains(")]}", {&c, 1}) ? -1 : 0;
    if (c == ',' && items.back().ends_with('\\')) {
      items.back().back() = c;
    } else if (c == ',' && depth <= 0) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  return items;
}

void add_values(const std::string& item, Knob& knob) {
  static const RE2 range(R"((-?\d{1,15}) *\.\. *(-?\d{1,15})(?: *\.\. *(\d{1,15}))?)");
  static const RE2 like_range(R"([-\d. ]*\d *\.\.[-\d. ]*)");
  int64_t first = 0;
  int64_t last = 0;
  std::string stride;
  if (!RE2::FullMatch(item, like_range)) return knob.values.push_back(item);
  const bool is_range = RE2::FullMatch(item, range, &first, &last, &stride);
  const int64_t step = stride.empty() ? 1 : std::stoll(stride);
  if (!is_range || last < first || step == 0)
    throw UsageError(fmt::format("--vary {}: \"{}\" is no range; one rises through whole numbers, as 1..64 or 8..64..8",
                                 knob.name, item));
  if (const int64_t count = (last - first) / step + 1;
      static_cast<size_t>(count) + knob.values.size() > CandidateSearch::kMostCombinations)
    throw UsageError(
        fmt::format("--vary {} has too many values: a search takes at most {}. Give a step, as in 8..512..8", knob.name,
                    counted(CandidateSearch::kMostCombinations, "combination")));
  for (int64_t value = first; value <= last; value += step) knob.values.push_back(std::to_string(value));
}

Knob parse_knob(std::string_view option) {
  Knob knob{std::string(trimmed(before(option, "=")))};
  const auto is_of_name = [](char c) { return is_word_character(c) || c == '-' || c == '.'; };
  if (knob.name.empty() || trimmed(after(option, "=")).empty() || !std::ranges::all_of(knob.name, is_of_name))
    throw UsageError(
        fmt::format("--vary takes a name and its values, as batch=1..64 or remat=none,full, and not \"{}\"", option));
  for (const std::string& item : items_in(after(option, "="))) add_values(std::string(trimmed(item)), knob);
  std::set<std::string> seen;
  std::erase_if(knob.values, [&](const std::string& value) { return !seen.insert(value).second; });
  return knob;
}

}  // namespace

std::vector<Knob> parse_knobs(const std::vector<std::string>& options, const std::vector<std::string>& command) {
  std::vector<Knob> knobs;
  for (const std::string& option : options) {
    Knob knob = parse_knob(option);
    if (std::ranges::count(knobs, knob.name, &Knob::name) > 0)
      throw UsageError(fmt::format("--vary {} is given twice", knob.name));
    const bool is_variable =
        std::ranges::all_of(knob.name, [](char c) { return is_word_character(c) && (c < 'a' || c > 'z'); });
    if (!has_place_for(knob.name, command) && (!is_variable || has_place_for(lowercase(knob.name), command)))
      throw UsageError(fmt::format(
          "the command has no {{{}}} to take the values of --vary; only a name in capitals is set as a variable",
          knob.name));
    knobs.push_back(std::move(knob));
  }
  return knobs;
}

std::vector<std::string> command_for(const Candidate& candidate, const std::vector<std::string>& command) {
  std::vector<std::string> words;
  for (const auto& [name, value] : candidate.values) {
    if (has_place_for(name, command)) continue;
    if (words.empty()) words.emplace_back("env");
    words.push_back(fmt::format("{}={}", name, value));
  }
  for (std::string word : command) {
    bool is_place = false;
    for (const auto& [name, value] : candidate.values) {
      const std::string place = "{" + name + "}";
      // Flags come and go as whole words: one value can be several, or none.
      is_place |= word == place && (value.empty() || value.starts_with('-'));
      word = fmt::format("{}", fmt::join(split(word, place), value));
    }
    for (const std::string_view part : is_place ? split(word, " ") : std::vector<std::string_view>{word}) {
      if (!is_place || !part.empty()) words.emplace_back(part);
    }
  }
  return words;
}

}  // namespace xla_doctor
