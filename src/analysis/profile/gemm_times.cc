#include "analysis/profile/gemm_times.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "analysis/profile/device_activity.h"
#include "analysis/profile/program_runs.h"
#include "base/statistics.h"
#include "base/text.h"

namespace xla_doctor {
namespace {

bool is_marked(const EventKind& kind) { return contains(kind.op_path, "!!MARKER!!"); }

// Of the marked ops, or failing those of all, the one that takes most time. Where the GEMM is an asynchronous call,
// its time is that of the op that waits for it.
std::vector<double> tpu_gemm_seconds(const Plane& plane) {
  std::map<std::tuple<bool, bool, std::string_view>, std::vector<double>> by_op;
  for (const Track& track : plane.tracks) {
    if (!is_one_of(track.name, {"XLA Ops", ""})) continue;
    for (const TimelineEvent& event : track.events) {
      const EventKind& kind = plane.kinds[event.kind];
      if (!kind.has_device_duration || event.duration == 0) continue;
      by_op[{is_marked(kind), is_marked(kind) && before(kind.name, ".").ends_with("call-done"), kind.name}].push_back(
          to_seconds(event.duration));
    }
  }
  const auto best = std::ranges::max_element(by_op, {}, [](const auto& entry) {
    return std::tuple(std::get<0>(entry.first), std::get<1>(entry.first), sum(entry.second));
  });
  return best == by_op.end() ? std::vector<double>() : best->second;
}

// The runs of the marked program, or else of the one that takes most time. Only time in `busy` counts, if it is given.
std::vector<double> program_seconds(const Plane& plane, const DeviceRuns& runs, IntervalSet* busy) {
  const auto marked =
      std::ranges::find_if(plane.kinds, [](const EventKind& kind) { return is_marked(kind) && !kind.module.empty(); });
  std::map<std::string_view, std::vector<double>> by_program;
  for (const Run& run : runs.all) {
    const Picoseconds length = busy == nullptr ? run.span.length() : busy->overlap(run.span);
    if (length > 0) by_program[runs.programs[run.program]].push_back(to_seconds(length));
  }
  const auto best = std::ranges::max_element(by_program, {}, [&](const auto& entry) {
    return std::pair(marked != plane.kinds.end() && entry.first == marked->module, sum(entry.second));
  });
  return best == by_program.end() ? std::vector<double>() : best->second;
}

std::vector<double> gpu_gemm_seconds(Plane& plane) {
  std::vector<const Track*> streams;
  IntervalSet busy;
  for (const Track& track : plane.tracks) {
    if (!track.name.starts_with("Stream #")) continue;
    streams.push_back(&track);
    for (const TimelineEvent& kernel : track.events) {
      if (!plane.kinds[kernel.kind].module.empty()) busy.add({kernel.start, kernel.end()});
    }
  }
  return program_seconds(plane, runs_from_kernels(plane, streams), &busy);
}

}  // namespace

std::vector<GemmTimes> gemm_times_in(Plane& plane) {
  std::vector<GemmTimes> all;
  const std::string name = device_name_of(plane.name);
  if (plane.name.starts_with("/host")) {
    for (const auto& [ordinal, threads] : cpu_device_tracks(plane)) {
      all.push_back({"", "CPU:" + std::to_string(ordinal), "",
                     program_seconds(plane, runs_from_run_ids(plane, pointers_to(threads)), nullptr)});
    }
  } else if (name.starts_with("GPU")) {
    all.push_back({"", name, plane.device_type, gpu_gemm_seconds(plane)});
  } else if (!name.empty() || plane.name.starts_with("pid ")) {
    all.push_back({"", name.empty() ? plane.name : name, plane.device_type, tpu_gemm_seconds(plane)});
  }
  return all;
}

}  // namespace xla_doctor
