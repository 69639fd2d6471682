#pragma once

#include <CLI/CLI.hpp>

#include "commands/bench/bench.h"
#include "commands/commands.h"
#include "commands/fix/fix.h"
#include "commands/plan/plan.h"

namespace xla_doctor {

void add_input_options(CLI::App& command, InputOptions& options);
void add_diff_options(CLI::App& command, DiffOptions& options);
void add_bench_options(CLI::App& command, BenchOptions& options);
void add_plan_options(CLI::App& command, PlanOptions& options);
void add_fix_options(CLI::App& command, FixOptions& options);

}  // namespace xla_doctor
