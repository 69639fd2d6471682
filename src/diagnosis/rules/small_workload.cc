#include <algorithm>
#include <cmath>

#include "diagnosis/step_losses.h"

namespace xla_doctor {
namespace {

double doublings_for(double factor) { return std::exp2(std::ceil(std::log2(std::clamp(factor, 2.0, 1024.0)))); }

void judge_weight_exchanges(const StepCosts& step, double warning_share, Verdict& verdict) {
  double bytes = 0;
  double link_seconds = 0;
  for (const PricedOp& op : step.ops) {
    if (!op.exchanges_weights) continue;
    bytes += op.runs * op.exchanged_bytes;
    link_seconds += op.link_seconds;
  }
  // Where there is work enough to hide them, they are exposed for another reason.
  const double work_seconds = step.total(Work::kProduct, &PricedOp::compute_seconds) + step.total(Work::kKernel);
  if (work_seconds == 0 || (link_seconds > 0 && link_seconds < work_seconds / 2)) return;
  const auto lost = [](const PricedOp& op) { return op.exchanges_weights ? op.seconds : 0; };
  const auto found =
      report_waste(step, {"exchanges of weights", lost, 0.2, warning_share, Confidence::kLikely}, verdict);
  if (!found) return;
  Finding& finding = found->finding;
  finding.title = fmt::format(
      "each device has too little work to hide its exchanges of weights, which take {} of the step", found->share);
  finding.details.insert(
      finding.details.begin(),
      fmt::format("it exchanges {} for {} of products, and would exchange no more with a larger batch",
                  format_bytes(bytes), format_seconds(work_seconds)));
  finding.details.emplace_back("it is no fault if the batch is fixed, or latency is what matters");
  finding.offer(remedy::kRaiseBatch, {{"factor", doublings_for(2 * link_seconds / work_seconds)}});
  finding.offer(remedy::kReplicateWeights, {}, found->gain);
}

void judge_weight_traffic(const StepCosts& step, double warning_share, Verdict& verdict) {
  const double work_seconds = step.total(Work::kProduct, &PricedOp::compute_seconds);
  if (work_seconds == 0 || step.is_cpu || step.chip_basis == StepCosts::ChipBasis::kUnknown) return;
  const auto lost = [&](const PricedOp& op) {
    const bool counts =
        op.is_memory_bound() && op.work != Work::kKernel && (step.has_gradients || op.work == Work::kProduct);
    return counts ? (op.seconds - op.compute_seconds) * ratio(op.weight_bytes, op.bytes) : 0;
  };
  const auto found = report_waste(
      step, {"reading and updating weights", lost, 0.5, std::max(0.6, warning_share), Confidence::kLikely}, verdict);
  if (!found) return;
  Finding& finding = found->finding;
  finding.title =
      fmt::format("each device has too little work for its weights: moving them through memory takes {} of the step",
                  format_percent(finding.time_share.value_or(0)));
  finding.details.insert(finding.details.begin(), "that time would not grow with a larger batch");
  finding.details.emplace_back("it is no fault if the batch is fixed, or latency is what matters, as in decoding");
  finding.offer(remedy::kRaiseBatch,
                {{"factor", doublings_for(found->gain.amount / (step.busy_seconds() - found->gain.amount))}});
}

}  // namespace

void judge_small_workload(const Attempt& attempt, Verdict& verdict) {
  if (!attempt.step) return;
  // Inference is often meant to be so.
  const double warning_share = attempt.step->has_gradients ? 0.25 : 1;
  judge_weight_exchanges(*attempt.step, warning_share, verdict);
  judge_weight_traffic(*attempt.step, warning_share, verdict);
  // Both have one cure, so the weightier stands for them.
  std::ranges::stable_sort(verdict.findings, {}, &Finding::severity);
  verdict.findings.resize(std::min<size_t>(verdict.findings.size(), 1));
}

}  // namespace xla_doctor
