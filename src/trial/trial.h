#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "process/descriptor.h"
#include "process/job_process.h"
#include "process/json_request.h"
#include "process/scratch_folder.h"
#include "trial/ending.h"
#include "trial/keeper.h"
#include "trial/options.h"

namespace xla_doctor {

// Waits a moment. Returns a signal that would end us, or else 0.
int wait_for_trials(const HeldSignals& signals);
// For when every trial has been stopped.
[[noreturn]] void end_by(int signal);

// One run of the user's job for our own purposes, which leaves no trace. It has its own processes and limits, so
// several can run side by side. They are started while no other thread runs.
class Trial {
 public:
  using Variables = std::map<std::string, std::string>;

  explicit Trial(TrialOptions options);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  // The one folder whose changes we see. It has the probe, and goes with the trial.
  const std::filesystem::path& folder() const { return folder_.path(); }

  // `setting` tells the probe its role. Throws ScriptError if there can be no sandbox, unless the user accepts that.
  void start(const JsonRequest& setting, Variables variables = {});

  // Nothing until the job ends, makes the file "done" in folder() or meets a limit. No process of it is then left.
  const std::optional<TrialEnding>& poll();
  const TrialEnding& stop();

  // Starts it and waits. A signal that would end us does so, once all is cleaned up.
  const TrialEnding& run(const JsonRequest& setting, Variables variables = {});

  // What the probe has written, once the trial has ended.
  std::string events() const;

 private:
  std::string setting_for_sandbox(JsonRequest setting) const;
  // Returns why not, if it cannot be had.
  std::optional<std::string> start_in(const Sandbox& sandbox, const Launch& launch);
  int end_keeper() const;
  void finish(int keeper_status);

  TrialOptions options_;
  ScratchFolder folder_;
  Sandbox::Kind sandbox_ = Sandbox::Kind::kNone;
  double memory_limit_bytes_ = 0;
  pid_t keeper_ = 0;
  Descriptor line_;
  std::optional<TrialEnding> ending_;
};

}  // namespace xla_doctor
