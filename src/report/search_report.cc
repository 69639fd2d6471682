#include "report/search_report.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <utility>

#include "base/units.h"
#include "report/plan_report.h"
#include "report/script_plan_report.h"

namespace xla_doctor {
namespace {

using Basis = Candidate::Basis;

constexpr size_t kMostShownRows = 16;

std::string speed_phrase(const Candidate& one) {
  std::string phrase = "a step of about " + format_seconds(one.time.seconds);
  if (one.batch.rows == 0) return phrase;
  phrase += fmt::format(", {} {} a second", format_rate(one.items_per_second()), one.batch.item_name());
  return one.dollars_an_hour > 0 ? fmt::format("{}, ${:.3g} a million", phrase, one.dollars_per_million()) : phrase;
}

bool is_tied(const Candidate& one, const Candidate& best) {
  return one.fits() && one.speed * (1 + kTieShare) >= best.speed;
}

std::string remark_on(const Candidate& one, const Candidate& best) {
  if (one.basis == Basis::kRejected) return "rejected";
  if (!one.fits()) return one.slice.holds_on_host(one.host_bytes) ? "does not fit" : "the host is too small";
  std::string remark = &one == &best        ? "best"
                       : is_tied(one, best) ? "tie"
                                            : fmt::format("-{}", format_percent(1 - one.speed / best.speed));
  if (one.outlook() == Outlook::kMayFit) remark += one.total == Total::kWhole ? ", close fit" : ", may fit";
  return remark;
}

const Candidate* best_sure_fit(const std::vector<Candidate>& all) {
  const auto sure = std::ranges::find(all, Outlook::kShouldFit, &Candidate::outlook);
  return sure == all.end() ? nullptr : &*sure;
}

// Of each sweep: its best, what else was rehearsed and fits, and where it fails.
std::vector<const Candidate*> worth_showing(const std::vector<Candidate>& all) {
  std::vector<const Candidate*> shown;
  std::set<std::tuple<size_t, bool, Basis>> seen;
  size_t fitting = 0;
  const Candidate* sure = best_sure_fit(all);
  for (const Candidate& one : all) {
    if (one.basis == Basis::kUntried || (one.basis == Basis::kInterpolated && !one.fits())) continue;
    const bool is_first = seen.emplace(one.sweep, one.fits(), one.fits() ? Basis::kRehearsed : one.basis).second;
    const bool has_room = one.fits() ? fitting < kMostShownRows
                                     : shown.size() < fitting + kMostShownRows / 2 ||
                                           (one.basis == Basis::kRejected && shown.size() < fitting + kMostShownRows);
    if (&one != sure && !(has_room && (is_first || (one.fits() && one.basis == Basis::kRehearsed)))) continue;
    shown.push_back(&one);
    fitting += one.fits() ? 1 : 0;
  }
  return shown;
}

Table table_of(const std::vector<Candidate>& all) {
  using enum Column::Unit;
  const Candidate& best = all.front();
  Table table{"", best.dollars_an_hour > 0 ? "candidates, the cheapest first" : "candidates, the fastest first"};
  for (const auto& [name, value] : best.values) table.columns.push_back({"", name});
  table.columns.insert(table.columns.end(), {{"", "slice"},
                                             {"", "memory", kBytes},
                                             {"", "step", kSeconds},
                                             {"", "range", kCount},
                                             {"", fmt::format("{}/s", best.batch.item_name()), kCount},
                                             {"", "$/million", kCount},
                                             {"", "verdict"}});
  const bool has_one_slice =
      std::ranges::all_of(all, [&](const Candidate& one) { return one.slice.name() == best.slice.name(); });
  for (const Candidate* shown : worth_showing(all)) {
    const Candidate& one = *shown;
    std::vector<Cell>& row = table.rows.emplace_back();
    for (const auto& [name, value] : one.values) row.emplace_back(value);
    const bool is_rated = one.fits() && one.batch.rows > 0;
    row.insert(row.end(),
               {has_one_slice ? "" : one.slice.name(),
                one.has_figures() ? (one.basis == Basis::kInterpolated ? "~" : "") + format_bytes(one.total_bytes) : "",
                one.fits() ? Cell(one.time.seconds) : Cell(), one.fits() ? range_phrase(one.time) : "",
                is_rated ? format_rate(one.items_per_second()) : "",
                is_rated && one.dollars_an_hour > 0 ? fmt::format("{:.3g}", one.dollars_per_million()) : "",
                remark_on(one, best)});
  }
  return table;
}

void add_rejections(const std::vector<Candidate>& all, std::vector<std::string>& lines) {
  constexpr size_t kMostCauses = 3;
  std::set<std::string_view> causes;
  for (const Candidate& one : all) {
    if (one.basis == Basis::kRejected && causes.size() < kMostCauses && causes.insert(one.reason).second)
      lines.push_back(fmt::format("the script rejects {}: {}", name_of(one), one.reason));
  }
}

std::string coverage_sentence(const std::vector<Candidate>& all, bool is_out_of_time) {
  const auto count = [&](Basis basis) {
    return static_cast<double>(std::ranges::count(all, basis, &Candidate::basis));
  };
  std::vector<std::string> parts = {format_count(count(Basis::kRehearsed) + count(Basis::kRejected)) + " rehearsed"};
  if (count(Basis::kInterpolated) > 0) parts.push_back(format_count(count(Basis::kInterpolated)) + " interpolated (~)");
  if (count(Basis::kUntried) > 0)
    parts.push_back(format_count(count(Basis::kUntried)) + (is_out_of_time ? " not tried" : " passed over"));
  return fmt::format("{}: {}{}", counted(static_cast<double>(all.size()), "combination"), listed(parts),
                     is_out_of_time     ? ". Time ran out, so this is the best so far; --time-limit gives it longer"
                     : parts.size() > 1 ? "; --format json lists them all"
                                        : "");
}

void add_verdict(const std::vector<Candidate>& all, bool is_out_of_time, std::vector<std::string>& lines) {
  const Candidate& best = all.front();
  const std::string memory =
      fmt::format("{} of {}", format_bytes(best.total_bytes), format_bytes(best.slice.usable_bytes()));
  if (!best.fits()) {
    lines.push_back(
        fmt::format("none{} fits. The nearest is {}, with {}; plan that alone to see what would make it fit",
                    is_out_of_time ? " so far" : "", name_of(best), memory));
    return;
  }
  lines.push_back(fmt::format("the {} is {}: {}, in {}", best.dollars_an_hour > 0 ? "cheapest" : "fastest",
                              name_of(best), speed_phrase(best), memory));
  if (best.batch.rows == 0)
    lines.emplace_back("the step is given no batch, so the ranking is by the FLOPs that are not recomputed");
  if (best.outlook() == Outlook::kShouldFit) return;
  const Candidate* sure = best_sure_fit(all);
  lines.push_back(
      fmt::format("{}. {}",
                  best.total == Total::kWhole
                      ? fmt::format("that is a close fit, since memory can be {} off", format_percent(best.error))
                      : "it may not fit, since not all was counted",
                  sure == nullptr ? "None is sure to fit"
                                  : fmt::format("If it runs out, {} should fit, and is {} behind", name_of(*sure),
                                                format_percent(1 - sure->speed / best.speed))));
}

}  // namespace

std::string name_of(const Candidate& candidate) {
  std::string name;
  for (const auto& [knob, value] : candidate.values) name += fmt::format("{}={} ", knob, shell_quoted(value));
  return fmt::format("{}{}{}", name, name.empty() ? "" : "on ", candidate.slice.name());
}

Summary summary_of(std::vector<Candidate> candidates, bool is_out_of_time) {
  Summary summary{.flags = {{"fits", candidates.front().fits()}, {"out_of_time", is_out_of_time}},
                  .tables = {table_of(candidates)}};
  add_verdict(candidates, is_out_of_time, summary.lines);
  if (const Candidate& best = candidates.front(); best.fits() && !best.kernels_without_cost.empty())
    summary.lines.push_back("it may be slower: " + uncosted_kernels_sentence(best.kernels_without_cost));
  add_rejections(candidates, summary.lines);
  std::set<const Chip*> untimed;
  for (const Candidate& one : candidates) {
    if (one.fits() && !one.slice.chip->is_timed() && untimed.insert(one.slice.chip).second)
      summary.lines.push_back(untimed_chip_sentence(*one.slice.chip));
  }
  summary.lines.push_back(coverage_sentence(candidates, is_out_of_time));
  summary.candidates = std::move(candidates);
  return summary;
}

void write_candidates(JsonWriter& json, const std::vector<Candidate>& candidates) {
  static constexpr std::array<std::string_view, 4> kBases = {"untried", "rehearsed", "interpolated", "rejected"};
  json.objects("candidates", candidates, [&](const Candidate& one) {
    json.object("values", [&] {
      for (const auto& [name, value] : one.values) json.document(name, printable(value));
    });
    json.text("device", one.slice.name());
    json.boolean("fits", one.fits());
    json.text("basis", kBases.at(static_cast<size_t>(one.basis)));
    json.text("reason", one.basis == Basis::kUntried && one.reason.empty() ? "time ran out" : one.reason);
    if (!one.has_figures()) return;
    json.text("outlook", name_of(one.outlook()));
    json.number("total_bytes", one.total_bytes);
    json.number("step_seconds", one.time.seconds);
    json.number("step_low_seconds", one.time.low_seconds);
    json.number("step_high_seconds", one.time.high_seconds);
    json.number("examples_per_second", if_positive(one.batch.rows / one.time.seconds));
    json.number("tokens_per_second", if_positive(one.batch.has_tokens ? one.items_per_second() : 0));
    json.number("dollars_per_million", if_positive(one.dollars_per_million()));
  });
}

}  // namespace xla_doctor
