#pragma once

#include "facts/step_costs.h"
#include "model/chips.h"

namespace xla_doctor {

// What one device, or one core of it, can do in a second. A rate of 0 is unknown.
struct Rates {
  const Chip* chip = nullptr;
  double flops = 0;  // With operands of 16 bits.
  double bytes = 0;
  double device_count = 1;  // That its program runs on.
  double slice_count = 1;

  static Rates of_device(const Chip& chip) {
    return {&chip, chip.bf16_flops / chip.devices, chip.hbm_bytes_per_second / chip.devices};
  }
  // A profile has a plane for each core, also where a program takes two as one device.
  static Rates of_core(const Chip& chip) {
    return {&chip, chip.bf16_flops / chip.cores, chip.hbm_bytes_per_second / chip.cores};
  }
};

// The one place where a cost meets a chip. `seconds` is an estimate, with nothing hidden behind anything else.
PricedOp priced_on(const Rates& rates, const OpCost& cost);

}  // namespace xla_doctor
