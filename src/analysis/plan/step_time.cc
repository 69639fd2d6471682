#include "analysis/plan/step_time.h"

#include <algorithm>
#include <cmath>

#include "analysis/cost/step_estimate.h"
#include "base/statistics.h"

namespace xla_doctor {

std::map<size_t, double> companions_of(const Rehearsal& rehearsal, size_t step) {
  std::optional<std::map<size_t, double>> fewest;
  std::map<size_t, double> since_step;
  const auto first = std::ranges::find(rehearsal.calls, step);
  if (first == rehearsal.calls.end()) return {};
  for (const size_t program : std::span(first + 1, rehearsal.calls.end())) {
    if (program != step) {
      ++since_step[program];
      continue;
    }
    if (!fewest) fewest = since_step;
    for (auto& [other, calls] : *fewest) calls = std::min(calls, since_step[other]);
    std::erase_if(*fewest, [](const auto& entry) { return entry.second == 0; });
    since_step.clear();
  }
  return fewest.value_or(std::map<size_t, double>());
}

double squeeze_factor(double total_bytes, const Slice& slice) {
  // Published runs lost up to this much at the last batch that fits. The loss is taken to rise across the close fits.
  constexpr double kMostLoss = 0.1;
  const double surely_usable = slice.usable_bytes() / (1 + kPlanError);
  return 1 + kMostLoss * std::clamp((total_bytes - surely_usable) / (slice.usable_bytes() - surely_usable), 0.0, 1.0);
}

StepCosts squeezed_step(std::span<const OpCost> ops, const Slice& slice, double device_count, double total_bytes) {
  StepCosts step =
      estimate_step(ops, {slice.chip, device_count, std::ceil(slice.slices * device_count / slice.devices)});
  step.squeeze_seconds = (squeeze_factor(total_bytes, slice) - 1) * step.step_seconds;
  step.step_seconds += step.squeeze_seconds;
  return step;
}

StepTime time_of(const StepCosts& step, const Chip& chip, double least_seconds) {
  // Each part may be this many times shorter or longer. The compiler's flags alone move a step by a tenth or more.
  constexpr double kOfProducts = 1.15;
  constexpr double kOfOtherOps = 1.4;
  constexpr double kOnUntimedChip = 1.3;
  // At best every transfer in the background is hidden, and at worst half of what is expected to be.
  StepTime time{.seconds = step.step_seconds, .high_seconds = step.hidden_seconds / 2 + step.squeeze_seconds};
  for (const PricedOp& op : step.ops) {
    const double doubt = op.work == Work::kProduct ? kOfProducts : kOfOtherOps;
    if (!op.exchanges_weights && op.work != Work::kPrefetch) time.low_seconds += op.seconds / doubt;
    time.high_seconds += op.seconds * doubt;
    if (!op.is_recomputed) time.utilization += ratio(op.peak_seconds, step.step_seconds);
  }
  const double widening = chip.is_timed() ? 1 : kOnUntimedChip;
  time.seconds = std::max(time.seconds, least_seconds);
  time.low_seconds = std::max(time.low_seconds / widening, least_seconds);
  time.high_seconds = std::max(time.high_seconds, time.seconds) * widening;
  return time;
}

std::vector<OpCost> with_batch_scaled(std::vector<OpCost> ops, double factor) {
  for (OpCost& op : ops) {
    op.flops *= factor;
    op.bytes += (factor - 1) * (op.bytes - op.weight_bytes);
    op.host_bytes *= factor;
    if (!op.exchanges_weights) op.exchanged_bytes *= factor;
  }
  return ops;
}

}  // namespace xla_doctor
