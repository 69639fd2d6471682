#pragma once

#include <optional>
#include <string>

#include "diagnosis/cure.h"
#include "report/report.h"

namespace xla_doctor {

struct ProofContext {
  bool is_timed = true;  // Its times are not those of a small configuration.
  bool has_cache = false;
};

void add_proof(const Proof& proof, ProofContext context, Summary& summary);
// Whether results were verified, and what the plans say.
void add_basis(const std::optional<Proof>& proof, const std::optional<PlannedMemory>& memory, bool has_patch,
               Summary& summary);

// "200 steps take 847 ms instead of 2.45 s, 2.9 times as fast"
std::string gain_phrase(const Proof& proof);
std::string memory_phrase(const PlannedMemory& memory);

// In Markdown, for a pull request.
std::string as_proof_page(Summary summary);

}  // namespace xla_doctor
