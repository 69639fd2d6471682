#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/plan/sweep.h"
#include "facts/candidate.h"

namespace xla_doctor {

// Decides which combinations of knobs and slices are worth a rehearsal, and ranks them all.
class CandidateSearch {
 public:
  static constexpr size_t kMostCombinations = 4096;

  // Throws UsageError past kMostCombinations.
  CandidateSearch(const std::vector<Knob>& knobs, const std::vector<PricedSlice>& slices);
  CandidateSearch(const CandidateSearch&) = delete;
  CandidateSearch& operator=(const CandidateSearch&) = delete;

  const Candidate& candidate(size_t index) const { return candidates_[index]; }
  // Null until one that fits has been rehearsed.
  const Candidate* best() const;

  // Nothing if no more can be said until one of `running` ends.
  std::optional<size_t> next(const std::vector<size_t>& running) const;
  void record(size_t index, const ScriptPlan& plan);
  void reject(size_t index, std::string cause);

  // The best first, which has a rehearsal of its own. Then what fits by speed, and what does not by memory.
  std::vector<Candidate> ranked() const;

 private:
  void update(size_t index);

  std::vector<Candidate> candidates_;
  std::vector<Sweep> sweeps_;
};

}  // namespace xla_doctor
