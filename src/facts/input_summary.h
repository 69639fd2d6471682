#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "model/saved_plan.h"

namespace xla_doctor {

// Something that the user should know about an input.
struct Note {
  enum class Kind : uint8_t {
    kIncomplete,  // Some or all of it could not be read.
    kUnrecognised,
    kRemark,
    kHarmless,  // It has lines that look like errors and are none.
  };
  Kind kind = Kind::kIncomplete;
  std::string text;
};

struct InputSummary {
  std::string path;
  std::string kind;
  uint64_t bytes = 0;
  std::vector<Note> notes;
  std::string digest;             // The one that it came in, if any.
  std::optional<SavedPlan> plan;  // It shows nothing of a job, so it is no source.

  // A digest is only as readable as what is in it.
  bool was_read() const {
    return kind != "unknown" && kind != "unreadable" && kind != "empty" && kind != "digest" && kind != "passed-over";
  }
  bool is_whole() const { return std::ranges::count(notes, Note::Kind::kIncomplete, &Note::kind) == 0; }
  // Whether what was not read could have changed a verdict. A run's folder also holds checkpoints and an empty
  // standard error, so a file that yields nothing counts only if its name promises more.
  bool hides_evidence() const {
    const std::string_view name = last_part(path, '/');
    const bool is_never_empty = contains_any(name, {".events", ".digest", ".xplane.pb", ".trace.json"});
    if (kind == "empty") return is_never_empty;
    if (is_whole()) return false;
    return kind != "unknown" || is_never_empty ||
           contains_any(name, {".log", ".out", ".err", ".txt", ".csv", ".json", "stdout", "stderr"});
  }
  bool has_harmless_lines() const { return std::ranges::count(notes, Note::Kind::kHarmless, &Note::kind) > 0; }

  void note_loss(std::string text) { notes.push_back({Note::Kind::kIncomplete, std::move(text)}); }
  void remark(std::string text) { notes.push_back({Note::Kind::kRemark, std::move(text)}); }
};

}  // namespace xla_doctor
