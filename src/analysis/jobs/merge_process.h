#pragma once

#include "facts/assembly.h"

namespace xla_doctor {

// What one fragment shows of its process, with no trace of the kind of input. Each quote gets the fragment's path.
// It takes the points of the step series, which are most of a pod's memory and are read only from processes.
Process process_from(PlacedSource& source);

// Adds another view of the same process. Where both show a thing, the better basis wins, and then the fuller view.
void merge_process(Process& process, Process other);

}  // namespace xla_doctor
