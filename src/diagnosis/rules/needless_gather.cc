
#include "diagnosis/step_losses.h"

namespace xla_doctor {
namespace {

// The partitioner cannot split these along the axis that they work on, whatever they are given.
bool needs_whole_axis(const OpCost& op) {
  return op.primitive.starts_with("cum") ||
         is_one_of(op.primitive, {"fft", "sort", "top_k", "cholesky", "triangular_solve", "eigh", "svd", "qr", "geqrf",
                                  "lu", "custom_call", "ffi_call"});
}

// Those that the user wrote have their own primitive, and without one nothing tells who asked.
bool is_partitioners_gather(const OpCost& op) {
  // To index along a sharded axis, each device fills in its own rows, and all add theirs up.
  const bool sums_rows =
      op.collective == "all-reduce" && (op.primitive == "gather" || op.primitive.starts_with("scatter"));
  return (sums_rows || is_one_of(op.collective, {"all-gather", "all-to-all"})) && !op.primitive.empty() &&
         collective_in(op.primitive).empty() && (!op.exchanges_weights || needs_whole_axis(op));
}

bool judge_gathers(const StepCosts& step, bool includes_planned, Verdict& verdict) {
  const auto is_needless = [&](const OpCost& op) {
    return is_partitioners_gather(op) && (includes_planned || !op.is_for_product());
  };
  const auto lost = [&](const PricedOp& op) { return is_needless(op) ? op.seconds : 0; };
  const auto found =
      report_waste(step,
                   includes_planned ? Waste{"gathered activations", lost, 0.2, 0.35, Confidence::kPossible}
                                    : Waste{"gathered activations", lost, 0.1, 0.1},
                   verdict);
  if (!found) return false;
  double bytes = 0;
  for (const PricedOp& op : step.ops) bytes += is_needless(op) ? op.runs * op.exchanged_bytes : 0;
  const PricedOp& worst = found->worst;
  Finding& finding = found->finding;
  finding.title =
      fmt::format("the partitioner {} {} of activations on each device, in {} of the step",
                  worst.collective == "all-gather" ? "gathers" : "reshards", format_bytes(bytes), found->share);
  finding.add_fact("gathered_bytes", bytes);
  finding.details.insert(finding.details.begin(),
                         fmt::format("{} is exchanged for {}, {} a step{}", worst.array, worst.primitive,
                                     counted(std::round(worst.runs), "time"),
                                     needs_whole_axis(worst) ? "; each device then does all of that work" : ""));
  finding.details.emplace_back("it is no fault if that is how you meant to split the model, as in tensor parallelism");
  if (!worst.is_for_product()) finding.offer(remedy::kShardAnotherAxis, {{"op", worst.primitive}}, found->gain);
  if (!needs_whole_axis(worst)) finding.offer(remedy::kKeepActivationsSharded, {}, found->gain);
  return true;
}

}  // namespace

void judge_needless_gather(const Attempt& attempt, Verdict& verdict) {
  if (attempt.step && !judge_gathers(*attempt.step, false, verdict)) judge_gathers(*attempt.step, true, verdict);
}

}  // namespace xla_doctor
