#include <fmt/format.h>
#include <rapidjson/document.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <set>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "commands/digest/digest.h"
#include "commands/digest/digest_names.h"
#include "commands/digest/version_1.h"
#include "facts/digest_fields.h"
#include "io/long_lines.h"

namespace xla_doctor {
namespace {

using Json = rapidjson::Value;

void require(bool holds) {
  if (!holds) throw InputError("it is damaged or cut short");
}

std::string_view text_of(const Json& json) {
  require(json.IsString());
  return {json.GetString(), json.GetStringLength()};
}

template <typename Enum>
std::optional<Enum> enumerator_named(std::string_view name) {
  std::optional<Enum> found;
  DigestNames<Enum>::for_each([&](std::string_view known, Enum value) {
    if (known == name) found = value;
  });
  return found;
}

const Json* member_of(const Json& object, std::string_view key) {
  require(object.IsObject());
  const auto found = object.FindMember(Json(key.data(), static_cast<rapidjson::SizeType>(key.size())));
  return found == object.MemberEnd() ? nullptr : &found->value;
}

struct DigestReading {
  int version = 0;
  std::set<std::string> unknown_signals;
  std::vector<bool> was_last_attempt;  // For each source of version 1.

  // A later release knows more messages, and the rest of its digest is still good.
  bool skips(const Json& incident) {
    const Json* signal = member_of(incident, "signal");
    require(signal != nullptr);
    if (enumerator_named<Signal>(text_of(*signal))) return false;
    unknown_signals.insert(clipped(text_of(*signal), 40));
    return true;
  }
};

template <typename Value>
void read_value(const Json& json, Value& value, DigestReading& reading) {
  if constexpr (std::is_same_v<Value, bool>) {
    require(json.IsBool());
    value = json.GetBool();
  } else if constexpr (std::is_enum_v<Value>) {
    const auto found = enumerator_named<Value>(text_of(json));
    if (!found)
      throw InputError(fmt::format("it has \"{}\", which a later xla-doctor may know", clipped(text_of(json), 40)));
    value = *found;
  } else if constexpr (std::is_floating_point_v<Value>) {
    require(json.IsNumber());
    value = json.GetDouble();
  } else if constexpr (std::is_signed_v<Value>) {
    // Half the range, so that two can be subtracted.
    require(json.IsInt64() && json.GetInt64() / 2 < std::numeric_limits<Value>::max() / 4 &&
            json.GetInt64() / 2 > std::numeric_limits<Value>::min() / 4);
    value = static_cast<Value>(json.GetInt64());
  } else if constexpr (std::is_unsigned_v<Value>) {
    require(json.IsUint64() && std::in_range<Value>(json.GetUint64()));
    value = static_cast<Value>(json.GetUint64());
  } else if constexpr (std::is_same_v<Value, std::string>) {
    value = text_of(json);
  } else if constexpr (requires { value.has_value(); }) {
    read_value(json, value.emplace(), reading);
  } else if constexpr (requires { typename Value::mapped_type; }) {
    require(json.IsObject());
    for (const auto& entry : json.GetObject())
      read_value(entry.value, value[std::string(text_of(entry.name))], reading);
  } else if constexpr (requires { value.begin(); }) {
    require(json.IsArray());
    // Bounded, since an element can be far larger than its text.
    if constexpr (requires { value.reserve(1); }) value.reserve(std::min<size_t>(json.Size(), 1024));
    for (const Json& element : json.GetArray()) {
      if (std::is_same_v<typename Value::value_type, Incident> && reading.skips(element)) continue;
      typename Value::value_type item{};
      read_value(element, item, reading);
      value.insert(value.end(), std::move(item));
    }
  } else {
    if constexpr (std::is_same_v<Value, Note>) {
      if (reading.version == 1) return read_value(json, value.text, reading);
    }
    DigestFields<Value>::for_each([&](std::string_view key, auto member) {
      if (const Json* part = member_of(json, key)) read_value(*part, value.*member, reading);
    });
    if constexpr (std::is_same_v<Value, SourceFacts>) {
      const Json* source = member_of(json, "source");
      const Json* is_last = source != nullptr ? member_of(*source, "is_last_attempt") : nullptr;
      reading.was_last_attempt.push_back(is_last == nullptr || !is_last->IsFalse());
    }
    if constexpr (std::is_same_v<Value, Shape>) require(is_sound(value));
    if constexpr (std::is_same_v<Value, LayerFacts>) value.mesh.clear();  // It is given when a digest is read.
    if constexpr (std::is_same_v<Value, GraphFacts>) require(!value.modules.empty());
  }
}

constexpr size_t kLargestDigestBytes = size_t{1} << 30;

InputFacts parse_digest(std::string_view line, DigestReading& reading) {
  if (line.size() >= kLargestDigestBytes) throw InputError("it is over 1 GiB; make one for each part of the input");
  rapidjson::Document document;
  document.Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseFullPrecisionFlag | rapidjson::kParseNanAndInfFlag>(
      line.data(), line.size());
  require(!document.HasParseError() && document.IsObject());
  if (const Json* version = member_of(document, kDigestKey)) read_value(*version, reading.version, reading);
  require(reading.version > 0);
  if (reading.version > kDigestVersion)
    throw InputError(fmt::format("it has version {}, which needs a later xla-doctor", reading.version));
  InputFacts facts;
  read_value(document, facts, reading);
  if (reading.version == 1) migrate_version_1(facts, reading.was_last_attempt);
  return facts;
}

}  // namespace

bool is_digest(std::string_view head) { return trimmed(head).starts_with(fmt::format("{{\"{}\":", kDigestKey)); }

void read_digests(Stream& content, InputSummary& input, InputFacts& job) {
  constexpr size_t kMostDigestNotes = 10;
  input.kind = "unreadable";
  LongLines lines(content, kLargestDigestBytes);
  for (int64_t number = 1; const auto line = lines.next(); ++number) {
    if (trimmed(*line).empty()) continue;
    try {
      DigestReading reading;
      InputFacts facts = parse_digest(*line, reading);
      if (!reading.unknown_signals.empty() && input.notes.size() < kMostDigestNotes) {
        input.note_loss(fmt::format("the digest on line {} was read without {}, which a later xla-doctor may know",
                                    number, listed({reading.unknown_signals.begin(), reading.unknown_signals.end()})));
      }
      const std::string name = number == 1 ? input.path : fmt::format("{}:{}", input.path, number);
      for (SourceFacts& source : facts.sources) source.source.digest = name;
      for (InputSummary& digested : facts.inputs) digested.digest = name;
      job.merge(std::move(facts));
      input.kind = "digest";
    } catch (const InputError& error) {
      if (input.notes.size() < kMostDigestNotes)
        input.note_loss(fmt::format("the digest on line {} was left out: {}", number, error.what()));
    }
  }
}

}  // namespace xla_doctor
