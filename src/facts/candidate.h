#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/statistics.h"
#include "facts/script_plan.h"

namespace xla_doctor {

// A setting of the user's that `plan` varies.
struct Knob {
  std::string name;
  std::vector<std::string> values;
};

struct PricedSlice {
  Slice slice;
  double dollars_an_hour = 0;  // 0 if none was given.
};

// One value of each knob, on one slice.
struct Candidate : PricedSlice {
  enum class Basis : uint8_t { kUntried, kRehearsed, kInterpolated, kRejected };

  std::vector<std::pair<std::string, std::string>> values;
  size_t sweep = 0;  // The same for those that differ only in the knob that may be the batch.
  Basis basis = Basis::kUntried;
  std::string reason;  // Why it has no figures.

  Batch batch;
  double useful_flops = 0;  // Of a step on all devices, without what is recomputed.
  double total_bytes = 0;
  double host_bytes = 0;
  Total total = Total::kWhole;
  double error = kPlanError;
  StepTime time;
  std::vector<std::string> kernels_without_cost;  // Only if it was rehearsed.
  double largest_rows = 0;                        // Of a batch that its own plan expects to fit.
  double speed = 0;                               // What it is ranked by: work a second, or for a dollar.

  bool has_figures() const { return basis == Basis::kRehearsed || basis == Basis::kInterpolated; }
  Outlook outlook() const {
    if (!has_figures()) return Outlook::kUnknown;
    return slice.holds_on_host(host_bytes) ? xla_doctor::outlook(total_bytes, total, slice.usable_bytes(), error)
                                           : Outlook::kNotEnough;
  }
  bool fits() const { return outlook() == Outlook::kShouldFit || outlook() == Outlook::kMayFit; }
  double items_per_second() const { return ratio(batch.items(), time.seconds); }
  double dollars_per_million() const { return ratio(1e6 * dollars_an_hour / 3600, items_per_second()); }
};

}  // namespace xla_doctor
