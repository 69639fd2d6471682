#include "analysis/cost/late_merges.h"

#include <algorithm>

#include "base/statistics.h"

namespace xla_doctor {

LateMerges::LateMerges(const Graph& graph, const Computation& computation)
    : epilogues_(computation.size()),
      is_in_epilogue_(computation.size()),
      user_counts_(computation.size()),
      used_shares_(computation.size()) {
  const auto work_of = [&](Id id) { return graph.opcodes[computation.instructions[id].opcode].work; };
  const auto bytes_of = [&](Id id) { return graph.type(computation.instructions[id]).bytes; };
  // One more than the last product that each value waits for.
  std::vector<Id> awaited(computation.size());
  for (Id id = 0; id < computation.size(); ++id) {
    const std::span<const Id> operands = computation.operands(id);
    for (size_t index = 0; index < operands.size(); ++index) {
      const Id operand = operands[index];
      awaited[id] = std::max(awaited[id], awaited[operand]);
      if (index == 0 || operand != operands[index - 1]) ++user_counts_[operand];
      const double read = computation.read_bytes.empty() ? bytes_of(operand) : computation.reads(id)[index];
      used_shares_[operand] = std::max(used_shares_[operand], std::min(1.0, ratio(read, bytes_of(operand))));
    }
    if (work_of(id) == Work::kProduct) awaited[id] = id + 1;
    if (awaited[id] == 0 || (work_of(id) != Work::kMemory && work_of(id) != Work::kUpdate)) continue;
    const Id product = awaited[id] - 1;
    const auto is_ready = [&](Id operand) { return operand == product || awaited[operand] <= product; };
    if (!std::ranges::all_of(operands, is_ready)) continue;
    epilogues_[product].push_back(id);
    is_in_epilogue_[id] = true;
  }
}

}  // namespace xla_doctor
