#pragma once

#include "facts/script_plan.h"
#include "model/rehearsal.h"
#include "trial/trial.h"

namespace xla_doctor {

// It can be planned for any slice of as many devices.
struct RehearsedScript {
  Rehearsal rehearsal;
  TrialEnding ending;
};

// `steps` is 0 to stop once enough has been seen. Both throw UsageError or TrialError where there can be no verdict.
RehearsedScript rehearse(const TrialOptions& options, const Slice& slice, double steps);
ScriptPlan plan_rehearsed(const RehearsedScript& script, const Slice& slice);

// The parts of rehearse(), for several side by side.
void check_rehearsable(const Slice& slice);
void start_rehearsal(Trial& trial, const Slice& slice, double steps);
RehearsedScript collect_rehearsal(Trial& trial);

}  // namespace xla_doctor
