#pragma once

#include "commands/fix/fix.h"
#include "diagnosis/cure.h"

namespace xla_doctor {

// Adds the rewrites that save memory, the cheapest first, until a plan says that the script should fit.
Cure search_for_slice(const FixOptions& options, const Slice& slice);

// For comparing results on this machine: the options with --small-args, and the variables that give it a few devices.
FixOptions small_configuration(FixOptions options);
std::map<std::string, std::string> stand_in_devices(const Slice& slice);

}  // namespace xla_doctor
