#pragma once

#include <string>

#include "facts/proof.h"
#include "model/witnessed_run.h"
#include "trial/agreement.h"

namespace xla_doctor {

// Of the steps that were measured, of which each run has at least one snapshot.
Costs costs_of(Runs runs);

struct Shortfall {
  std::string reason;  // Empty if there is none.
  bool is_too_small = false;
};

// How `after` is slower, if it is. A job that goes on past the trial must not lose in the long run.
std::string slowdown(const Costs& before, const Costs& after, bool is_whole_job);

// Why `after` is not worth keeping.
Shortfall shortfall(const Costs& before, const Costs& after, bool is_whole_job);

Proof prove(Runs original, Runs patched, const Leeway& leeway);

}  // namespace xla_doctor
