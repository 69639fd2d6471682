#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace xla_doctor {

// A rewrite is kept only if it gains this share, beyond noise.
inline constexpr double kLeastGain = 0.1;

// The mean of a version's runs, and half the distance between them.
struct Spread {
  double mean = 0;
  double noise = 0;
};

struct Costs {
  Spread seconds;
  Spread compile_seconds;
  Spread step_seconds;       // Late in the trial, without compiles; 0 if there were too few steps.
  Spread late_step_seconds;  // With them.
  Spread program_bytes;
};

struct Agreement {
  // A drift is a difference that grows from rounding, late in the trial.
  enum class Verdict : uint8_t { kSame, kDrifts, kDiffers, kCannotVerify };

  Verdict verdict = Verdict::kSame;
  std::string reason;               // Unless they are the same.
  double array_count = 0;           // Of floats on the device.
  double other_count = 0;           // Whole numbers, generators, values on the host, and numbers in texts.
  double sensitive_count = 0;       // Values that differ, but no more than a nudge of the original makes them.
  double largest_difference = 0;    // Of any other one value, as a share of its size.
  double own_spread = 0;            // The same, between the original's two runs.
  std::string narrowed;             // A value on the host that the patch turns into an array on the device.
  std::string reordered;            // A dictionary whose keys it puts in another order.
  std::set<std::string> set_aside;  // Variables that someone else's patch changes, but that are no results.
};

// A patched version beside the original.
struct Proof {
  Agreement agreement;
  Costs before;
  Costs after;
  double step_count = 0;
  bool is_whole_job = false;
  bool reaches_end = false;  // Perhaps by leaving the loop early.
  std::optional<double> pays_off_at_step;
  std::string device;
  std::vector<std::string> unreached_phases;
};

}  // namespace xla_doctor
