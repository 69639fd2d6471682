#pragma once

#include <filesystem>

#include "process/json_request.h"

namespace xla_doctor {

// What the rewriter needs of the recordings under a watched trial's folder, by name.
JsonRequest recorded_evidence(const std::filesystem::path& trial_folder);

}  // namespace xla_doctor
