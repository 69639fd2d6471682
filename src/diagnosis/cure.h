#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/remedies/kind.h"
#include "facts/outlook.h"
#include "facts/proof.h"
#include "model/chips.h"

namespace xla_doctor {

// One rewrite that fix considered.
struct RewriteRecord {
  enum class Outcome : uint8_t {
    kKept,
    kOptIn,    // It could not be shown to be safe.
    kDropped,  // By its trial.
    kRefused,  // A precondition does not hold.
    kNotTried
  };

  RemedyKind kind;
  Outcome outcome = Outcome::kRefused;
  std::string title;  // Empty if it was refused.
  std::string place;
  std::string reason;
  std::string advice;
};

struct PlannedMemory {
  Slice slice;
  double before_bytes = 0;
  double after_bytes = 0;
  Total total = Total::kWhole;
  double error = kPlanError;

  Outlook outlook_after() const { return outlook(after_bytes, total, slice.usable_bytes(), error); }
};

// All that fix has to say.
struct Cure {
  std::vector<std::string> findings;      // Their titles, in the original.
  std::optional<double> watched_seconds;  // Unless the job was watched to its end.
  std::vector<RewriteRecord> rewrites;
  std::string patch;
  std::string patch_path;
  std::optional<Proof> proof;
  std::optional<PlannedMemory> memory;
  std::vector<std::string> remaining_findings;
  bool is_out_of_time = false;
  std::string judging_command;            // For a patch of the user's own.
  std::vector<std::string> other_advice;  // For findings that no rewrite was wanted for.
};

}  // namespace xla_doctor
