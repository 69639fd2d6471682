#pragma once

#include <string>
#include <vector>

#include "facts/candidate.h"
#include "report/json_writer.h"
#include "report/report.h"

namespace xla_doctor {

// "batch=8 remat=full on v6e-8"
std::string name_of(const Candidate& candidate);

// `candidates` are ranked.
Summary summary_of(std::vector<Candidate> candidates, bool is_out_of_time);

void write_candidates(JsonWriter& json, const std::vector<Candidate>& candidates);

}  // namespace xla_doctor
