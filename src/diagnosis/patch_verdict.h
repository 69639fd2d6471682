#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnosis/comparison.h"
#include "diagnosis/cure.h"

namespace xla_doctor {

// What fix has to say of a change that someone else wrote.
struct PatchVerdict {
  std::string change;  // As the user named it.
  std::vector<std::string> objections;
  std::optional<Proof> proof;
  Comparison comparison;  // Of the two versions as they were watched, or planned.
  std::optional<PlannedMemory> memory;

  bool passes() const { return objections.empty(); }
};

}  // namespace xla_doctor
