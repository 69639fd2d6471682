#include "analysis/cost/op_costs.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "analysis/cost/array_roles.h"
#include "analysis/cost/late_merges.h"
#include "analysis/cost/traffic.h"
#include "analysis/graph/graph_quotes.h"
#include "base/hash.h"
#include "base/hash_table.h"
#include "base/statistics.h"

namespace xla_doctor {
namespace {

constexpr size_t kMostCostRows = 400;
// Beyond these, a profile's ops are matched only by chance, and rows are no longer told apart by their place.
constexpr size_t kMostMembers = 30'000;
constexpr size_t kMostPlacedRows = 20'000;

class CostTable {
 public:
  CostTable(const Graph& graph, const Graph& source)
      : graph_(graph), traffic_(graph), roles_(graph, source), places_(graph.origins.size()) {}

  void add(const Kernel& kernel) {
    if (kernel.is_fused) return;
    const Computation& computation = graph_.computations[kernel.computation];
    if (graph_.is_modelled && std::exchange(merged_computation_, kernel.computation) != kernel.computation)
      merges_.emplace(graph_, computation);
    if (merges_ && merges_->is_in_epilogue(kernel.id)) return;
    // A large graph has the same few ops on the same few arrays over and over, so each such is costed once.
    const Instruction& instruction = computation.instructions[kernel.id];
    uint64_t key = hash_of(instruction.opcode, instruction.type, instruction.number, kernel.origin);
    for (const Id operand : computation.operands(kernel.id))
      key = mixed(key, uint64_t{computation.instructions[operand].type} << 1 |
                           (roles_.is_argument(kernel.computation, operand) ? 1 : 0));
    const bool is_plain =
        computation.callees(kernel.id).empty() && computation.read_bytes.empty() && kernel.start == kNoId;
    OpCost& alike = costs_[is_plain ? plain_.get(key, [&] { return row_of(kernel); }) : row_of(kernel)];
    alike.runs += kernel.runs;
    if (!graph_.is_modelled && member_count_++ < kMostMembers)
      alike.members.push_back(member_key(computation.name_of(kernel.id)));
  }

  std::vector<OpCost> finish() && {
    for (size_t index = 0; index < rows_.size(); ++index) describe(rows_[index], costs_[index]);
    keep_costliest(costs_, kMostCostRows);
    return std::move(costs_);
  }

 private:
  struct Row {
    Kernel kernel;
    Id array = 0;
  };

  // Only what is kept gets its names, which cost more than all else here.
  uint32_t row_of(const Kernel& kernel) {
    Row row{.kernel = kernel};
    OpCost cost;
    if (kernel.work == Work::kCollective)
      cost.exchanges_weights =
          roles_.exchanges_weights(kernel.computation, kernel.start == kNoId ? kernel.id : kernel.start);
    if (merges_ && kernel.collective == "all-reduce" && merges_->used_share(kernel.id) > 0)
      cost.kept_share = merges_->used_share(kernel.id);
    if (kernel.start == kNoId && kernel.work != Work::kPrefetch)
      add_accesses(graph_.computations[kernel.computation], row, cost);
    const auto bits = [](double value) { return std::bit_cast<uint64_t>(value); };
    const uint64_t key = hash_of(kernel.work, kernel.arithmetic, kernel.group.value_or(kNoId), row.array,
                                 bits(kernel.flops), bits(kernel.exchanged_bytes), bits(kernel.host_bytes),
                                 bits(cost.kept_share), bits(cost.bytes), bits(cost.weight_bytes),
                                 cost.exchanges_weights, rows_.size() < kMostPlacedRows ? place_of(kernel.origin) : 0);
    return indices_.get(key, [&] {
      costs_.push_back(std::move(cost));
      return appended(rows_, row);
    });
  }

  void add_accesses(const Computation& computation, Row& row, OpCost& cost) {
    std::pair<bool, double> most;
    const auto add_access = [&](const Traffic::Access& access) {
      const Shape* shape = graph_.shape(access.type);
      if (shape == nullptr) return;
      const ArrayRole role = roles_.role_of(row.kernel.computation, access.value, access.type);
      if (row.kernel.work != Work::kCollective) add_traffic(*shape, access.bytes, role, cost);
      if (const std::pair rank(role == ArrayRole::kScores, graph_.types[access.type].bytes); rank > most)
        std::tie(most, row.array) = std::pair(rank, access.type);
    };
    const Id id = row.kernel.id;
    std::vector<Id> seen;
    traffic_.for_each_access(computation, id, [&](const Traffic::Access& access) {
      if (access.value != id || !merges_ || merges_->is_written(id)) add_access(access);
    });
    for (const Id fused : merges_ ? merges_->epilogue_of(id) : std::span<const Id>()) {
      traffic_.for_each_access(computation, fused, [&](const Traffic::Access& access) {
        if (access.value == id || (access.value != fused && std::ranges::count(seen, access.value) > 0)) return;
        seen.push_back(access.value);
        add_access(access);
      });
    }
    // A kernel fetches some blocks many times.
    cost.bytes = std::max(cost.bytes, graph_.arithmetic[row.kernel.arithmetic].kernel_bytes);
  }

  // The same for each of several numbered layers.
  uint64_t place_of(Id origin) {
    uint64_t& place = places_[origin];
    if (place != 0) return place;
    std::string name = graph_.origins[origin].op_name;
    std::erase_if(name, is_digit);
    const StackFrame& frame = graph_.frames[user_frame(graph_, graph_.origins[origin].frame)];
    return place = hash_of(hash_text(name), frame.file, frame.line);
  }

  void describe(const Row& row, OpCost& cost) const {
    const Kernel& kernel = row.kernel;
    const Computation& computation = graph_.computations[kernel.computation];
    const OpOrigin& origin = graph_.origins[kernel.origin];
    add_arithmetic(graph_, kernel, cost);
    name_op(origin.op_name, cost);
    cost.name = clipped(computation.name_of(kernel.id), 100);
    cost.site = site_of_frame(graph_, user_frame(graph_, origin.frame));
    cost.evidence = quote_instruction(graph_, computation, kernel.id);
    if (row.array != 0) cost.array = type_name(graph_, row.array);
    cost.is_inside_tile = kernel.work == Work::kUpdate && traffic_.updates_inside_tile(computation, kernel.id);
  }

  const Graph& graph_;
  Traffic traffic_;
  ArrayRoles roles_;
  std::vector<uint64_t> places_;
  HashTable plain_;
  HashTable indices_;
  std::vector<Row> rows_;
  std::vector<OpCost> costs_;
  size_t member_count_ = 0;
  Id merged_computation_ = kNoId;
  std::optional<LateMerges> merges_;  // Of that one, if the graph is our model's.
};

ProductSides sides_of(const Arithmetic& arithmetic, const Kernel& kernel) {
  if (arithmetic.depth == 0) return arithmetic.kernel_sides;
  const double results = kernel.flops / (2 * arithmetic.depth);
  const double right_columns = arithmetic.right_elements / arithmetic.depth;  // Of the whole batch.
  return {ratio(results, right_columns),
          kernel.is_convolution ? right_columns : ratio(results, arithmetic.left_elements / arithmetic.depth),
          arithmetic.depth};
}

}  // namespace

void add_arithmetic(const Graph& graph, const Kernel& kernel, OpCost& cost) {
  cost.work = kernel.work;
  cost.flops = kernel.flops;
  cost.operand_type = graph.arithmetic[kernel.arithmetic].operand_type;
  cost.precision = graph.arithmetic[kernel.arithmetic].precision;
  cost.sides = sides_of(graph.arithmetic[kernel.arithmetic], kernel);
  cost.host_bytes = kernel.host_bytes;
  if (kernel.work != Work::kCollective) return;
  cost.collective = kernel.collective;
  cost.exchanged_bytes = kernel.exchanged_bytes;
  cost.group = graph.device_groups[kernel.group.value_or(0)];
}

std::vector<OpCost> op_costs(const Graph& graph, const Graph& source) {
  CostTable table(graph, source);
  for_each_kernel(graph, Branch::kCostliest, [&](const Kernel& kernel) { table.add(kernel); });
  return std::move(table).finish();
}

}  // namespace xla_doctor
