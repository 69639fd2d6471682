#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "diagnosis/finding.h"
#include "diagnosis/step_time.h"
#include "facts/assembly.h"

namespace xla_doctor {

// One figure, in two runs.
struct Change {
  enum class Unit : uint8_t { kSeconds, kBytes, kCount };
  std::string name;
  Unit unit = Unit::kSeconds;
  Measurement before;
  Measurement after;
  double least_noise = 0;  // The share by which it differs from run to run, however steady it is within each.
  bool is_speed = false;   // A step's or a GEMM's time, which is what "slower" means.

  double share() const;
  double noise_share() const;
  bool is_significant() const;
};

struct FindingChange {
  enum class Kind : uint8_t { kCame, kWent, kStayed };
  Kind kind;
  std::string id;
  Severity severity;
  std::string title;
};

struct Comparison {
  std::vector<FindingChange> findings;
  std::vector<Change> changes;
  std::vector<Change> ops;          // Time in one step, those that changed most first.
  std::vector<Change> collectives;  // The bytes of each kind in one step.
  double step_seconds = 0;          // Of the longer profile, by which to weigh an op.
  std::vector<Change> layers;       // Likewise, each without the layers inside it.
  bool layers_changed_alike = false;
  // Why the later run cannot pass, however fast it was: it died or diverged, or one side was not seen whole.
  std::vector<std::string> objections;
  std::vector<std::string> untimed;  // Steps and GEMMs that only the earlier run has a time for.
};

Comparison compare(const Assembly& before, const Assembly& after);
Comparison compare(const SavedPlan& before, const SavedPlan& after);

}  // namespace xla_doctor
