#pragma once

#include <optional>

#include "commands/fix/fix.h"
#include "diagnosis/patch_verdict.h"

namespace xla_doctor {

// With a slice, by the two plans. Throws UsageError or ScriptError where there can be no verdict.
PatchVerdict judge_patch(const FixOptions& options, const std::optional<Slice>& slice);

}  // namespace xla_doctor
