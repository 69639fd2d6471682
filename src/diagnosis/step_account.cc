#include "diagnosis/step_account.h"

#include <algorithm>

#include "base/statistics.h"

namespace xla_doctor {
namespace {

constexpr size_t kMostListedOps = 10;
constexpr double kShareWorthAPart = 0.01;

// `left` is what each op has that no earlier part took.
double take(std::vector<double>& left, const auto& wanted) {
  double seconds = 0;
  for (size_t index = 0; index < left.size(); ++index) {
    const double taken = std::clamp<double>(wanted(index), 0, left[index]);
    left[index] -= taken;
    seconds += taken;
  }
  return seconds;
}

std::vector<StepAccount::Part> parts_of(const StepCosts& step, std::span<const Finding> findings) {
  const std::vector<PricedOp>& ops = step.ops;
  std::vector<double> left;
  left.reserve(ops.size());
  for (const PricedOp& op : ops) left.push_back(std::max(0.0, op.seconds));
  const bool has_peak = step.chip_basis != StepCosts::ChipBasis::kUnknown;
  const auto products = [&](bool are_recomputed) {
    return [&, are_recomputed](size_t at) {
      return ops[at].work != Work::kProduct || ops[at].is_recomputed != are_recomputed ? 0
             : has_peak                                                                ? ops[at].peak_seconds
                                                                                       : left[at];
    };
  };
  const auto all_of = [&](Work work) { return [&, work](size_t at) { return ops[at].work == work ? left[at] : 0; }; };
  const auto traffic = [&](size_t at) {
    const PricedOp& op = ops[at];
    if (!op.is_memory_bound() || op.work == Work::kKernel || op.work == Work::kPrefetch) return 0.0;
    return step.is_measured ? op.memory_seconds - (op.seconds - left[at]) : left[at];
  };
  const auto between_slices = [&](size_t at) {
    return step.is_measured ? 0 : left[at] * ratio(ops[at].network_seconds, ops[at].link_seconds);
  };
  std::vector<StepAccount::Part> losses;
  for (const Finding& finding : findings) {
    if (!finding.loss || finding.loss->seconds.size() != ops.size()) continue;
    losses.push_back(
        {finding.loss->label, take(left, [&](size_t at) { return finding.loss->seconds[at]; }), finding.id});
  }
  std::vector<StepAccount::Part> parts = {
      {has_peak ? "products at the peak" : "products", take(left, products(false))}};
  losses.insert(losses.end(), {{"recomputed products", take(left, products(true))},
                               {"memory traffic", take(left, traffic)},
                               {"products below the peak", take(left, all_of(Work::kProduct))},
                               {"kernels", take(left, all_of(Work::kKernel))},
                               {"traffic between slices", take(left, between_slices)},
                               {"collectives", take(left, all_of(Work::kCollective))},
                               {step.is_measured ? "waits for copies" : "transfers to and from the host",
                                take(left, all_of(Work::kPrefetch)) + step.transfer_seconds},
                               {"recomputing to fit", step.squeeze_seconds},
                               {"idle", step.idle_seconds}});
  std::ranges::stable_sort(losses, std::greater<>(), &StepAccount::Part::seconds);
  double rest = step.step_seconds - parts.front().seconds;
  for (StepAccount::Part& loss : losses) {
    if (loss.seconds < kShareWorthAPart * step.step_seconds) break;
    rest -= loss.seconds;
    parts.push_back(std::move(loss));
  }
  if (rest > 1e-9 * step.step_seconds) parts.push_back({"the rest", rest});
  return parts;
}

}  // namespace

std::optional<StepAccount> account_for_step(const Job& job, std::span<const Finding> findings) {
  const Attempt& attempt = job.attempts.back();
  if (!attempt.step || attempt.step->step_seconds <= 0) return std::nullopt;
  const StepCosts& step = *attempt.step;
  const auto has_no_step = [](const Process& process) {
    return process.host.single_ops && !process.host.single_ops->per_step;
  };
  if ((!step.is_measured && step.chip_basis == StepCosts::ChipBasis::kUnknown) ||
      std::ranges::any_of(attempt.processes, has_no_step) ||
      std::ranges::count(findings, Severity::kError, &Finding::severity) > 0)
    return std::nullopt;
  StepAccount account{step, parts_of(step, findings)};
  account.step.ops.resize(std::min(step.ops.size(), kMostListedOps));
  return account;
}

}  // namespace xla_doctor
