
#include "diagnosis/step_losses.h"

namespace xla_doctor {
namespace {

void judge_extra_passes(const StepCosts& step, Verdict& verdict) {
  // A GPU's default for f32 takes two passes.
  const auto lost = [&](const PricedOp& op) {
    if (op.precision == ProductPrecision::kDefault || op.compute_seconds <= (step.is_tpu ? 1 : 2) * op.peak_seconds)
      return 0.0;
    return op.seconds * (1 - std::max(op.peak_seconds, op.memory_seconds) / op.compute_seconds);
  };
  const auto found = report_waste(step, {"extra passes of products", lost}, verdict);
  if (!found) return;
  const std::string_view level = found->worst.precision == ProductPrecision::kHighest ? "highest" : "high";
  Finding& finding = found->finding;
  finding.title = fmt::format("products in f32 at the precision '{}' take {} of the step", level, found->share);
  finding.details.insert(finding.details.begin(),
                         fmt::format("each takes {:.0f} times as long as one in bf16; a `precision` argument or "
                                     "jax_default_matmul_precision asks for that",
                                     ratio(found->worst.compute_seconds, found->worst.peak_seconds)));
  finding.details.emplace_back("it is no fault if the result needs all of f32's digits");
  finding.offer(remedy::kMultiplyInBf16, {{"setting", "that precision"}}, found->gain);
}

void judge_half_on_tpu(const StepCosts& step, Verdict& verdict) {
  const auto lost = [&](const PricedOp& op) {
    return step.is_tpu && op.operand_type == "f16" && !op.is_memory_bound() ? op.seconds / 2 : 0;
  };
  const auto found = report_waste(
      step, {.label = "products in f16", .lost_seconds = lost, .confidence = Confidence::kPossible}, verdict);
  if (!found) return;
  found->finding.title =
      fmt::format("products in f16 take {} of the step, on a chip that multiplies in bf16", found->share);
  found->finding.details.emplace_back("it is no fault if the result needs f16's three extra bits");
  found->finding.offer(remedy::kMultiplyInBf16, {{"setting", "f16"}}, found->gain);
}

void judge_wide_activations(const StepCosts& step, Verdict& verdict) {
  // A CPU is no faster in bf16, and a program that multiplies nothing is no network.
  if (!step.is_on_target() || step.total(Work::kProduct) == 0) return;
  const auto lost = [](const PricedOp& op) {
    const bool is_plain = op.work == Work::kProduct || op.work == Work::kMemory || op.work == Work::kLayout;
    if (!is_plain || op.score_bytes > 0 || !op.is_memory_bound()) return 0.0;
    return std::min(op.seconds - op.compute_seconds, op.seconds * ratio(op.f32_activation_bytes, op.bytes) / 2);
  };
  // Without gradients, an estimate may be of a solver.
  const auto found =
      report_waste(step, {"f32 activations", lost, 0.15, step.has_gradients || step.is_measured ? 0.2 : 1}, verdict);
  if (!found) return;
  double bytes = 0;
  double wide = 0;
  for (const PricedOp& op : step.ops) {
    bytes += op.runs * op.bytes;
    wide += op.runs * op.f32_activation_bytes;
  }
  Finding& finding = found->finding;
  finding.title = fmt::format("the step is bound by memory, and {} of the {} that it moves is activations in f32",
                              format_percent(ratio(wide, bytes)), format_bytes(bytes));
  finding.details.emplace_back("it is no fault in scientific code, or in sums and losses, that need f32");
  finding.offer(remedy::kComputeInBf16, {{"buffers", "the activations"}}, found->gain);
}

}  // namespace

void judge_needless_precision(const Attempt& attempt, Verdict& verdict) {
  if (!attempt.step) return;
  judge_extra_passes(*attempt.step, verdict);
  judge_half_on_tpu(*attempt.step, verdict);
  judge_wide_activations(*attempt.step, verdict);
}

}  // namespace xla_doctor
