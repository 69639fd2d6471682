#pragma once

#include <string>
#include <vector>

#include "facts/candidate.h"

namespace xla_doctor {

// From "NAME=a,b,c", "NAME=1..64" or "NAME=8..64..8". Throws UsageError, also if `command` has no use for one.
std::vector<Knob> parse_knobs(const std::vector<std::string>& options, const std::vector<std::string>& command);

// With the candidate's values in the places of their {NAME}s. A knob that has none is set as a variable.
std::vector<std::string> command_for(const Candidate& candidate, const std::vector<std::string>& command);

}  // namespace xla_doctor
