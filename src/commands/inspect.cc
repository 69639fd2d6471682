#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "commands/commands.h"
#include "report/pprof_report.h"

namespace xla_doctor {

ExitStatus run_inspect(const InputOptions& options, Format format) {
  const Assembly assembly = read_inputs(options).assembly;
  if (format == Format::kPprof) {
    const std::vector<Device> devices = devices_with_layers(assembly.jobs);
    if (devices.empty()) throw UsageError("--format pprof needs a profile in which a device ran ops");
    if (isatty(STDOUT_FILENO) != 0) throw UsageError("pprof is a binary format; add > step.pprof");
    write_standard_output(to_pprof(devices));
    return kAllClear;
  }
  const Inspection inspection = inspect(assembly);
  print_report(inspection, format);
  return std::ranges::any_of(inspection.inputs, &InputSummary::was_read) ? kAllClear : kUnusable;
}

}  // namespace xla_doctor
