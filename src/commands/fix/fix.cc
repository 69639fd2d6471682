#include "commands/fix/fix.h"

#include <fmt/format.h>

#include "base/error.h"
#include "commands/fix/cure_files.h"
#include "commands/fix/cure_search.h"
#include "commands/fix/patch_judging.h"
#include "commands/fix/slice_search.h"
#include "commands/plan/plan.h"
#include "report/cure_report.h"
#include "report/patch_report.h"
#include "trial/sandbox/devices.h"

namespace xla_doctor {
namespace {

std::string judging_command(const FixOptions& options) {
  std::vector<std::string> command = {"xla-doctor", "fix", "--patch", "yours.patch"};
  if (!options.device.empty()) command.insert(command.end(), {"--device", options.device});
  if (options.trial.allows_network) command.emplace_back("--allow-network");
  command.emplace_back("--");
  command.insert(command.end(), options.trial.command.begin(), options.trial.command.end());
  return pasteable(command);
}

}  // namespace

ExitStatus run_fix(FixOptions options, Format format) {
  if (options.trial.command.empty()) throw UsageError("name the job to fix: xla-doctor fix -- python train.py");
  const std::optional<Slice> slice =
      options.device.empty() ? std::nullopt : std::optional(slice_from(options.device, 0));
  options.trial.has_accelerators = !slice;
  // Without its host's metadata server, it waits instead of failing.
  if (const auto tpu = find_tpu_device();
      tpu && !slice && !options.trial.allows_network && !options.trial.is_unsandboxed) {
    throw UsageError(fmt::format(
        "this machine has a TPU ({}), whose runtime cannot start without the host's network. Give --allow-network; the "
        "job can then upload too, so switch off its tracker and its checkpoints to a bucket",
        tpu->string()));
  }
  const CureFiles files(options.out, options.patch.empty());
  if (!options.patch.empty()) {
    const PatchVerdict verdict = judge_patch(options, slice);
    files.save(verdict);
    print_report(verdict, format);
    return verdict.passes() ? kAllClear : kAlarm;
  }
  Cure cure = slice ? search_for_slice(options, *slice) : search_for_cure(options, files);
  cure.judging_command = judging_command(options);
  files.save(cure);
  print_report(cure, format);
  return cure.findings.empty() ? kAllClear : kAlarm;
}

}  // namespace xla_doctor
