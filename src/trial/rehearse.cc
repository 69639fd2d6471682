#include "trial/rehearse.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "analysis/plan/script_planner.h"
#include "base/error.h"
#include "base/hash_table.h"
#include "base/units.h"
#include "readers/graph/graph_text.h"
#include "readers/recording/rehearsal_reader.h"

namespace xla_doctor {
namespace {

// Each stand-in is a thread of the script's process.
constexpr double kMostRehearsedDevices = 2048;

void read_graph(const std::filesystem::path& folder, Rehearsal::Program& program) {
  std::atomic<uint64_t> progress;
  FileStream file(folder / std::filesystem::path(program.graph_file).filename(), progress);
  program.graph = read_whole_graph(file, program.name);
}

// A kernel's stand-in carries no cost in the graph, so the probe gives it beside.
void declare_kernels(const std::vector<Rehearsal::Kernel>& kernels, Graph& graph) {
  std::vector<Id> declared(graph.opcodes.size());
  for (const Rehearsal::Kernel& kernel : kernels) {
    const auto opcode = std::ranges::find(graph.opcodes, "custom-call:" + kernel.target, &Opcode::name);
    if (opcode != graph.opcodes.end())
      declared[static_cast<size_t>(opcode - graph.opcodes.begin())] = appended(graph.arithmetic, kernel.cost);
  }
  for (Computation& computation : graph.computations) {
    for (Instruction& instruction : computation.instructions) {
      if (declared[instruction.opcode] != 0) instruction.number = declared[instruction.opcode];
    }
  }
}

JsonRequest setting_for(const Slice& slice, double steps) {
  const Chip& chip = *slice.chip;
  return JsonRequest()
      .text("role", "rehearsal")
      .text("platform", chip.is_tpu() ? "tpu" : "gpu")
      .text("kind", chip.kind)
      .text("compute_capability", chip.compute_capability)
      .text("topology", slice.topology())
      .number("usable_bytes", std::floor(slice.usable_bytes()))
      .number("cores_of_a_device", static_cast<double>(chip.cores) / chip.devices)
      .number("devices", slice.devices)
      .number("devices_of_a_chip", chip.devices)
      .number("devices_of_a_host", slice.devices_of_a_host())
      .number("slices", slice.slices)
      .number("steps", steps);
}

Trial::Variables on_cpu() { return {{"JAX_PLATFORMS", "cpu"}, {"PJRT_DEVICE", "CPU"}}; }

}  // namespace

void check_rehearsable(const Slice& slice) {
  if (slice.devices > kMostRehearsedDevices)
    throw UsageError(fmt::format("a script can be rehearsed on at most {}", counted(kMostRehearsedDevices, "device")));
}

void start_rehearsal(Trial& trial, const Slice& slice, double steps) {
  trial.start(setting_for(slice, steps), on_cpu());
}

RehearsedScript collect_rehearsal(Trial& trial) {
  const TrialEnding& ending = trial.stop();
  Rehearsal rehearsal = read_rehearsal(trial.events());
  if (!rehearsal.refusal.empty()) throw UsageError("there is no verdict: " + rehearsal.refusal);
  if (!ending.is_finished()) throw TrialError("there is no verdict: ", ending);
  for (Rehearsal::Program& program : rehearsal.programs) {
    read_graph(trial.folder(), program);
    declare_kernels(rehearsal.kernels, program.graph);
  }
  return {std::move(rehearsal), ending};
}

RehearsedScript rehearse(const TrialOptions& options, const Slice& slice, double steps) {
  check_rehearsable(slice);
  Trial trial(options);
  trial.run(setting_for(slice, steps), on_cpu());
  return collect_rehearsal(trial);
}

ScriptPlan plan_rehearsed(const RehearsedScript& script, const Slice& slice) {
  std::optional<ScriptPlan> plan = plan_script(script.rehearsal, slice);
  if (!plan && script.rehearsal.end != RehearsalEnd::kScriptEnded)
    throw UsageError(
        "there is no verdict: the rehearsal stopped after many calls, none of them a training or inference step; "
        "--steps goes further");
  if (!plan)
    throw TrialError("there is no verdict: no jitted training or inference step was called before ", script.ending);
  return std::move(*plan);
}

}  // namespace xla_doctor
