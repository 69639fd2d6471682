#pragma once

#include "facts/op_cost.h"
#include "model/chips.h"

namespace xla_doctor {

// One run of a collective on `slice`, with nothing to hide behind.
struct ExchangeSeconds {
  double on_links = 0;
  double on_network = 0;  // Between slices, or hosts of GPUs.
};

ExchangeSeconds exchange_seconds(const Slice& slice, const OpCost& cost);

}  // namespace xla_doctor
