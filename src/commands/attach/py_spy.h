#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "model/recording.h"

namespace xla_doctor {

// The thread of a Python process that trains.
struct TrainingThread {
  pid_t id = 0;  // 0 if py-spy could not tell.
  std::vector<Recording::Frame> frames;
  std::string problem;  // Why there are no frames, and what would give them.
};

// From what `py-spy dump --json` printed.
TrainingThread training_thread_in(const std::string& dump, pid_t pid);

// Reads the process's memory without stopping it, so nothing that happens to us can leave it stopped.
TrainingThread dump_training_thread(pid_t pid);

}  // namespace xla_doctor
