#include "commands/fix/watched_trial.h"

#include <fmt/format.h>

#include "analysis/jobs/assemble.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/pipeline.h"
#include "commands/run/run_folders.h"
#include "diagnosis/completeness.h"
#include "diagnosis/diagnose.h"

namespace xla_doctor {
namespace {

// Shares of the time limit: for how long repeating steps are watched, and the whole trial at most.
constexpr double kWatchedShare = 1.0 / 40;
constexpr double kLongestWatchShare = 1.0 / 4;

}  // namespace

WatchedTrial watch_trial(const Trials& trials, const SourceVersion& version) {
  const double limit = trials.time_limit_seconds();
  if (!trials.has_time_for_one()) throw OutOfTime{};
  WatchedTrial watched{std::make_unique<Trial>(trials.limited_to(limit, version.changed_files))};
  const RunClock clock;
  const RunFolders folders(watched.trial->folder() / "recording", watched.trial->folder(), clock);
  AppendedFile(folders.recording() / "host.events").append(folders.header());
  JsonRequest survey;
  survey.text("role", "survey")
      .number("seconds", kWatchedShare * limit)
      .number("most_seconds", kLongestWatchShare * limit);
  const TrialEnding& ending = watched.trial->run(survey, {{"XLA_DOCTOR_PROBE", folders.probe_setting()}});
  const WitnessedRun run = witnessed_in(*watched.trial);
  watched.python = run.python;
  watched.stopped_after_seconds = run.stopped_after_seconds;
  if (ending.kind == TrialEnding::Kind::kOutOfTime && !version.patch.empty()) throw OutOfTime{};
  if (!ending.is_finished()) {
    throw TrialError(
        fmt::format("there is nothing to compare a patch with{}: ",
                    ending.output_mentions_lack_of_memory() ? " (for a job that does not fit, give --device)" : ""),
        ending);
  }
  if (watched.python.empty()) throw TrialError("neither JAX nor PyTorch/XLA was imported before ", ending);
  Assembly& assembly = watched.assembly = assemble_jobs(reduce_paths({folders.recording()}));
  watched.diagnosis = diagnose(assembly);
  if (run.has_shown_itself) {
    assembly.inputs.clear();  // A trial's recording is always cut short, and by us.
    watched.unseen = listed(losses_in(assembly));
    return watched;
  }
  const std::string quote = ending.quote();
  watched.unseen = run.stopped_after_seconds
                       ? fmt::format("after {}, the job was not making steps; --time-limit gives it longer{}",
                                     format_seconds(*run.stopped_after_seconds), quote)
                       : fmt::format("the job ended before it ran a step{}", quote);
  return watched;
}

}  // namespace xla_doctor
