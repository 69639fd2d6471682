#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/jobs/assemble.h"
#include "base/error.h"
#include "commands/commands.h"
#include "commands/digest/digest.h"
#include "commands/graph_input.h"
#include "commands/pipeline.h"
#include "commands/plan/plan.h"
#include "diagnosis/diagnose.h"

namespace xla_doctor {
namespace {

const Chip* given_chip(const InputOptions& options) {
  return options.device.empty() ? nullptr : slice_from(options.device, 0).chip;
}

Mesh given_mesh(const InputOptions& options) {
  const std::optional<Mesh> mesh = parse_mesh(options.mesh);
  if (!mesh && !options.mesh.empty())
    throw UsageError("--mesh takes each axis's name and size, in the mesh's order, as in data=16,model=4");
  return mesh.value_or(Mesh{});
}

// Profiles never name a mesh's axes, and traces lack the chip's peak. Returns whether any needed the chip.
bool describe_profiled_devices(InputFacts& job, const Chip* chip, const Mesh& mesh) {
  bool needed_chip = false;
  for (SourceFacts& facts : job.sources) {
    if (!facts.profile) continue;
    for (DeviceFacts& device : facts.profile->devices) {
      if (device.layers) device.layers->mesh = mesh;
      if (chip == nullptr || device.peak_flops != 0 || device.is_cpu() || chip_of_device_kind(device.type) != nullptr)
        continue;
      device.type = chip->kind;
      needed_chip = true;
    }
  }
  return needed_chip;
}

bool has_graph_to_fit(const SourceFacts& facts) { return facts.graphs && facts.graphs->hungriest() != nullptr; }

}  // namespace

ReadInputs read_inputs(const InputOptions& options) {
  const Chip* chip = given_chip(options);
  const Mesh mesh = given_mesh(options);
  InputFacts job = reduce_paths(options.paths, options.stdin_name, chip);
  const bool gave_peak = describe_profiled_devices(job, chip, mesh);
  if (chip != nullptr) set_target_device(job, Slice{chip});
  ReadInputs read{assemble_jobs(std::move(job))};
  read.is_device_unused =
      chip != nullptr && !gave_peak && std::ranges::none_of(read.assembly.sources, has_graph_to_fit);
  return read;
}

ExitStatus run_check(const InputOptions& options, Format format) {
  for (const std::string& id : options.ignored_ids) {
    if (std::ranges::find(all_pages(), id, &Page::id) == all_pages().end())
      throw UsageError("--ignore: no finding is called \"" + id + "\"; xla-doctor explain lists them");
  }
  if (format == Format::kDigest) {
    if (!options.ignored_ids.empty()) throw UsageError("a digest has no verdict; give --ignore when you check it");
    if (!options.mesh.empty()) throw UsageError("a digest names no axis; give --mesh when you check it");
    const InputFacts job = reduce_paths(options.paths, options.stdin_name, given_chip(options), options.found_as);
    write_standard_output(to_digest(job));
    return status_of(job.inputs);
  }
  const ReadInputs read = read_inputs(options);
  Diagnosis diagnosis = diagnose(read.assembly, options.ignored_ids);
  if (read.is_device_unused) {
    const auto has_graphs = [](const SourceFacts& facts) { return facts.graphs.has_value(); };
    if (std::ranges::any_of(read.assembly.sources, has_graphs) && diagnosis.profiled.empty())
      diagnosis.incomplete.push_back("no graph could be judged against " + options.device);
    diagnosis.next_steps.emplace_back(
        "--device had no graph to judge: it needs a whole one, and of a sharded program the after_optimizations or "
        "after_spmd-partitioning file, or compiled.as_text()");
  }
  print_report(diagnosis, format);
  return status_of(diagnosis);
}

}  // namespace xla_doctor
