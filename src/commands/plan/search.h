#pragma once

#include "commands/plan/plan.h"

namespace xla_doctor {

// For --vary, --price, or several slices.
ExitStatus run_search(const PlanOptions& options, Format format);

}  // namespace xla_doctor
