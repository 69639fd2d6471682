#pragma once

#include "facts/script_plan.h"
#include "report/report.h"

namespace xla_doctor {

struct ChangeWords {
  RemedyKind kind;
  std::string_view action;
  std::string_view cost;
};

const ChangeWords& words_for(MemoryChange change);

// To three digits, as befits an estimate.
std::string format_rate(double rate);
std::string range_phrase(const StepTime& time);
std::string uncosted_kernels_sentence(const std::vector<std::string>& kernels);
std::string untimed_chip_sentence(const Chip& chip);

Summary summary_of(const ScriptPlan& plan);

}  // namespace xla_doctor
