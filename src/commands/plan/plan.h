#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/output.h"
#include "model/chips.h"
#include "trial/options.h"

namespace xla_doctor {

// Numbers that were not given are 0.
struct PlanOptions {
  std::string parameters;
  std::string config;
  std::string device;
  double chips = 0;
  std::string optimizer = "adam";
  std::string dtype = "f32";
  std::string optimizer_dtype;
  std::string compute_dtype = "bf16";
  double batch = 0;
  double sequence = 0;
  double shards = 1;
  bool remat = false;
  bool flash_attention = false;
  double utilization = 0.4;
  double measured_tokens_per_second = 0;
  std::string published_device;
  double published_steps = 0;
  double published_batch = 0;
  double published_days = 0;
  TrialOptions trial;
  double steps = 0;
  std::vector<std::string> knobs;
  std::vector<std::string> prices;
};

// `chips` is 0 where `name` gives the size. Throws UsageError.
Slice slice_from(const std::string& name, double chips);

Diagnosis diagnose_plan(const ScriptPlan& plan);

ExitStatus run_plan(const PlanOptions& options, Format format);

}  // namespace xla_doctor
