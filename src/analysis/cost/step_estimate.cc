#include "analysis/cost/step_estimate.h"

#include <algorithm>
#include <functional>

#include "analysis/cost/roofline.h"
#include "base/statistics.h"

namespace xla_doctor {
namespace {

// A transfer is hidden if the chip has work when it is due, which it has for its share of the two times together.
void overlap(StepCosts& step, double working_seconds, auto is_in_background) {
  double moving = 0;
  for (const PricedOp& op : step.ops) moving += is_in_background(op) ? op.seconds : 0;
  const double hidden_share = ratio(working_seconds, working_seconds + moving);
  for (PricedOp& op : step.ops) op.seconds *= is_in_background(op) ? 1 - hidden_share : 1;
  step.hidden_seconds += hidden_share * moving;
}

}  // namespace

StepCosts estimate_step(std::span<const OpCost> ops, const Slice& slice) {
  StepCosts step{.chip = std::string(slice.chip->name),
                 .chip_basis = StepCosts::ChipBasis::kKnown,
                 .is_tpu = slice.chip->is_tpu()};
  Rates rates = Rates::of_device(*slice.chip);
  rates.device_count = slice.devices;
  rates.slice_count = slice.slices;
  double working_seconds = 0;
  for (const OpCost& cost : ops) {
    if (cost.runs == 0) continue;
    const PricedOp& op = step.ops.emplace_back(priced_on(rates, cost));
    working_seconds += op.work == Work::kCollective || op.work == Work::kPrefetch ? 0 : op.seconds;
  }
  // Weights are fetched, and their gradients sent, while other layers run.
  overlap(step, working_seconds, [](const PricedOp& op) { return op.exchanges_weights; });
  overlap(step, working_seconds, [](const PricedOp& op) { return op.work == Work::kPrefetch; });
  // An activation is needed at once. But a TPU's compiler cuts a product in pieces, and sends one while it does the
  // next.
  if (step.is_tpu) {
    overlap(step, step.total(Work::kProduct, &PricedOp::compute_seconds), [](const PricedOp& op) {
      return op.work == Work::kCollective && !op.exchanges_weights && op.is_for_product();
    });
  }
  for (const PricedOp& op : step.ops) step.step_seconds += op.seconds;
  std::ranges::stable_sort(step.ops, std::greater<>(), &PricedOp::seconds);
  return step;
}

}  // namespace xla_doctor
