#pragma once

#include <span>

#include "facts/step_costs.h"
#include "model/chips.h"

namespace xla_doctor {

// The time of `ops` on each device of `slice`, less what overlaps. The step gets no name.
StepCosts estimate_step(std::span<const OpCost> ops, const Slice& slice);

}  // namespace xla_doctor
