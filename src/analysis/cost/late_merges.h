#pragma once

#include <span>
#include <vector>

#include "model/graph.h"

namespace xla_doctor {

// What a chip's compiler merges that our model leaves apart, since it changes a step's time but hardly its memory.
class LateMerges {
 public:
  LateMerges(const Graph& graph, const Computation& computation);

  // Ops that are computed on a product's result before it leaves the chip.
  std::span<const Id> epilogue_of(Id product) const { return epilogues_[product]; }
  bool is_in_epilogue(Id id) const { return is_in_epilogue_[id]; }
  bool is_written(Id product) const {
    return user_counts_[product] != epilogues_[product].size() || epilogues_[product].empty();
  }
  // An all-reduce of which each device slices out its own part is a reduce-scatter.
  double used_share(Id id) const { return used_shares_[id]; }

 private:
  std::vector<std::vector<Id>> epilogues_;
  std::vector<bool> is_in_epilogue_;
  std::vector<size_t> user_counts_;
  std::vector<double> used_shares_;
};

}  // namespace xla_doctor
