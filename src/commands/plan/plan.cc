#include "commands/plan/plan.h"

#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "analysis/jobs/assemble.h"
#include "analysis/plan/from_sizes.h"
#include "base/error.h"
#include "base/scanner.h"
#include "base/units.h"
#include "commands/plan/search.h"
#include "diagnosis/diagnose.h"
#include "readers/config/configs.h"
#include "report/plan_report.h"
#include "report/script_plan_report.h"
#include "trial/rehearse.h"

namespace xla_doctor {

Slice slice_from(const std::string& name, double chips) {
  auto slice = parse_slice(name);
  if (!slice) {
    std::vector<std::string> names;
    for (const Chip& chip : all_chips()) names.emplace_back(chip.name);
    throw UsageError(
        fmt::format("\"{}\" is no chip or slice; the chips are {}, and a slice is such as v4-32, v6e-4x4 or 2xv5e-256",
                    name, listed(names, names.size())));
  }
  if (chips > 0 && slice->devices > 1) throw UsageError("give the size either in --device or in --chips");
  if (chips > 0) slice->devices = chips * slice->chip->devices;
  return *slice;
}

namespace {

// "1.6e9", "7B", "350m", "1,600,000,000".
double parameter_count(std::string text) {
  if (const size_t comma = text.rfind(',');
      comma != std::string::npos && Scanner(text.substr(comma + 1)).take_while(is_digit).size() != 3) {
    throw UsageError("--params takes a decimal point, as in 1.5B");
  }
  std::erase_if(text, [](char c) { return c == ',' || c == '_' || c == ' '; });
  Scanner scanner(text);
  const double count = scanner.number().value_or(0);
  const size_t power = scanner.done() ? 0 : std::string_view(" kmbt").find(lowered(scanner.peek()));
  if (power == std::string_view::npos || scanner.rest().size() > 1 || count * std::pow(1e3, power) < 1000) {
    throw UsageError("--params takes a count of at least 1000, such as 1.6e9 or 7B");
  }
  return count * std::pow(1e3, power);
}

double width_of(const std::string& dtype) {
  const std::string name = gemm_dtype_named(dtype).value_or("");
  if (!name.starts_with("float") && name != "bfloat16")
    throw UsageError(fmt::format("\"{}\" is no type; use f32, bf16, f16, fp8 or fp4", dtype));
  return leading_number(after(name, "float")).value_or(0) / 8;
}

JobPlan plan_from(const PlanOptions& options, const Slice& slice) {
  const std::string optimizer = lowercase(options.optimizer);
  const auto state_values = optimizer_state_values(optimizer);
  if (!state_values)
    throw UsageError("--optimizer must be adam, adamw, lamb, momentum, adagrad, rmsprop, lion, muon, sgd or adafactor");
  if (options.shards > slice.devices)
    throw UsageError(fmt::format("--shards is more than the {} of {}", counted(slice.devices, "device"), slice.name()));
  return {.model = options.config.empty() ? transformer_of_size(parameter_count(options.parameters))
                                          : read_transformer_config(options.config),
          .slice = slice,
          .optimizer = optimizer,
          .state_values = *state_values,
          .weight_width = width_of(options.dtype),
          .optimizer_width = width_of(options.optimizer_dtype.empty() ? options.dtype : options.optimizer_dtype),
          .compute_width = width_of(options.compute_dtype),
          .batch = options.batch,
          .sequence = options.sequence,
          .shards = options.shards,
          .rematerializes = options.remat,
          .stores_attention_scores = !options.flash_attention};
}

}  // namespace

Diagnosis diagnose_plan(const ScriptPlan& plan) {
  Assembly assembly = assemble_jobs(plan.facts);
  for (Job& job : assembly.jobs) job.attempts.back().step = plan.costs;
  return diagnose(assembly);
}

ExitStatus run_plan(const PlanOptions& options, Format format) {
  const bool has_model = !options.parameters.empty() || !options.config.empty();
  const bool has_script = !options.trial.command.empty();
  if (has_script &&
      (has_model || options.batch > 0 || options.shards > 1 || options.remat || !options.published_device.empty()))
    throw UsageError("a script sets its own sizes; give either those or the script");
  if (!options.knobs.empty() || !options.prices.empty() || contains(options.device, ",")) {
    if (!has_script) throw UsageError("--vary, --price and several slices need a script after --");
    return run_search(options, format);
  }
  const Slice slice = slice_from(options.device, options.chips);
  if (has_script) {
    const ScriptPlan plan = plan_rehearsed(rehearse(options.trial, slice, options.steps), slice);
    Summary summary = summary_of(plan);
    summary.diagnosis = diagnose_plan(plan);
    print_report(summary, format);
    return plan.fits() ? kAllClear : kAlarm;
  }
  if (!has_model && options.published_device.empty())
    throw UsageError("give a script after --, or --params, --config or --published-device; see --help");
  Summary summary{.figures = {{"device_count", slice.devices}}};
  bool fits = true;
  if (has_model) {
    const JobPlan plan = plan_from(options, slice);
    const MemoryBudget budget = memory_budget(plan);
    fits = plan.outlook_of(budget.total_bytes()) != Outlook::kNotEnough;
    add_memory_budget(plan, budget, fits ? std::vector<PlanChange>() : changes_that_fit(plan), summary);
    if (options.config.empty() && options.batch > 0)
      summary.lines.emplace_back(
          "activations assume a transformer of the usual proportions, with 128,256 words; --config gives the real "
          "ones");
    add_expected_speed(
        plan, training_flops_per_token(plan), options.utilization,
        options.measured_tokens_per_second > 0 ? std::optional(options.measured_tokens_per_second) : std::nullopt,
        summary);
  }
  if (!options.published_device.empty()) {
    add_scaled_result({slice_from(options.published_device, 0), options.published_steps * options.published_batch,
                       options.published_days * kDay},
                      slice, summary);
  }
  print_report(summary, format);
  return fits ? kAllClear : kAlarm;
}

}  // namespace xla_doctor
