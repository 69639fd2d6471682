#include <fmt/format.h>

#include <optional>
#include <vector>

#include "analysis/recording/process_view.h"
#include "base/scanner.h"
#include "base/units.h"

namespace xla_doctor {
namespace {

HostTask last_task(const ProcessView& process) {
  const Recording& recording = process.recording;
  if (recording.silence && !recording.silence->frozen.empty()) {
    std::vector<const Recording::Frame*> frames;
    for (const Recording::Frame& frame : recording.silence->frozen) {
      if (!contains(frame.file, "_probe/")) frames.push_back(&frame);
    }
    return process.tasks.of_frames(frames);
  }
  return process.tasks.of(recording.waiting           ? recording.waiting->stack
                          : recording.samples.empty() ? 0
                                                      : recording.samples.back().stack);
}

Wait::Kind wait_kind(const HostTask& task, const Recording& recording) {
  using enum HostTask::Kind;
  if (task.kind == kCollective) return Wait::Kind::kCollective;
  // Work that is queued and never finishes is the trouble, whatever the host has gone on to.
  if ((recording.waiting && recording.waiting->queued_count > 0) || task.kind == kRead || task.kind == kLaunch)
    return leading_integer(recording.setting("ranks")) > 1 ? Wait::Kind::kCollective : Wait::Kind::kDevice;
  return task.kind == kInput ? Wait::Kind::kInput : Wait::Kind::kOther;
}

}  // namespace

std::optional<Wait> last_state(const ProcessView& process) {
  const Recording& recording = process.recording;
  const HostTask task = last_task(process);
  Wait wait{.kind = wait_kind(task, recording),
            .dumps = 1,
            .seconds = recording.silence ? recording.silence->seconds : 0,
            .site = task.site(),
            .callers = task.callers(),
            .function = process.device.step_function};
  std::string doing = task.described();
  const Recording::Compile* compile = recording.compiles.empty() ? nullptr : &recording.compiles.back();
  if (compile != nullptr && !compile->end &&
      (recording.calls.empty() || recording.calls.back().time <= compile->start)) {
    wait.kind = Wait::Kind::kCompile;
    wait.function = compile->function;
    wait.op_count = compile->op_count;
    wait.seconds = seconds_of(recording.last_time - compile->start);
    doing = fmt::format("compiling {}", compile->function.empty() ? "a graph" : compile->function);
  } else if (task.kind == HostTask::Kind::kTracing && !process.is_lazy()) {
    wait.kind = Wait::Kind::kCompile;
    wait.function.clear();
    wait.is_tracing = true;
  } else if (task.kind == HostTask::Kind::kUnseen && !recording.silence) {
    return std::nullopt;
  }
  if (recording.waiting && recording.waiting->queued_count > 0)
    doing += fmt::format(", with {} unfinished", counted(recording.waiting->queued_count, "program"));
  const bool is_frozen = recording.silence && !recording.silence->frozen.empty();
  if (is_frozen) doing += ", and Python's lock (the GIL) is held";
  wait.evidence =
      evidence_at(recording.last_time, fmt::format("after {}{}, the process is {}", is_frozen ? "at least " : "",
                                                   counted(process.device.step_count, "step"), doing));
  return wait;
}

}  // namespace xla_doctor
