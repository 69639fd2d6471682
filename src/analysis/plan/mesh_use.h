#pragma once

#include <vector>

#include "analysis/plan/model_state.h"
#include "facts/script_plan.h"

namespace xla_doctor {

// One device's bytes of state, by the axes of the mesh over which each array is copied.
std::vector<NamedBytes> replicated_state(const Rehearsal::Program& step, const ModelState& state);

// The bytes that one device's collectives take or yield in a call, by the axes that they span.
std::vector<Exchange> exchanges_of(const Graph& graph, const Mesh& mesh);

}  // namespace xla_doctor
