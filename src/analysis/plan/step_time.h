#pragma once

#include <map>
#include <span>
#include <vector>

#include "facts/script_plan.h"

namespace xla_doctor {

// The programs that are called between every two calls of the step, and how often.
std::map<size_t, double> companions_of(const Rehearsal& rehearsal, size_t step);

// How many times as long a step takes when its memory is nearly full, since the compiler then recomputes arrays.
double squeeze_factor(double total_bytes, const Slice& slice);

// On `device_count` devices of `slice`.
StepCosts squeezed_step(std::span<const OpCost> ops, const Slice& slice, double device_count, double total_bytes);

StepTime time_of(const StepCosts& step, const Chip& chip, double least_seconds);

std::vector<OpCost> with_batch_scaled(std::vector<OpCost> ops, double factor);

}  // namespace xla_doctor
