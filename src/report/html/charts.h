#pragma once

#include "diagnosis/pictures.h"
#include "facts/candidate.h"
#include "report/html/canvas.h"

namespace xla_doctor {

Canvas draw(const StepPicture& picture);
Canvas draw(const CompilePicture& picture);
Canvas draw(const LiveBytesPicture& picture);
Canvas draw(const MemoryPicture& picture);
Canvas draw(const TimelinePicture& picture);
Canvas draw(const HeatPicture& picture);
Canvas draw(const std::vector<Candidate>& ranked);

}  // namespace xla_doctor
