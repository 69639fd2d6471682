#include "analysis/profile/layer_costs.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "analysis/graph/scopes.h"
#include "base/statistics.h"
#include "model/function_name.h"

namespace xla_doctor {
namespace {

constexpr size_t kMostScopeLevels = 8;
constexpr size_t kLongestLayerBytes = 300;
constexpr size_t kMostLayerCosts = 256;
constexpr size_t kMostExchangeCosts = 64;

using CostTable = std::map<std::pair<std::string, Pass>, LayerCost>;

void add_cost(const LayerCost& cost, CostTable& table) {
  table.try_emplace({cost.layer, cost.pass}, LayerCost{cost.layer, cost.pass}).first->second.add(cost);
}

// Ever larger layers go into their parents, so that the totals stay.
std::vector<LayerCost> largest_costs(CostTable table, double busy_seconds) {
  double held_bytes = 0;
  for (const auto& entry : table) held_bytes += entry.second.held_bytes;
  for (int halvings = 20; table.size() > kMostLayerCosts; --halvings) {
    const double least_share = std::ldexp(1, -halvings);
    CostTable folded;
    for (auto& [key, cost] : table) {
      if (halvings < 0 || std::max(ratio(cost.seconds, busy_seconds), ratio(cost.held_bytes, held_bytes)) < least_share)
        cost.layer = contains(cost.layer, "/") ? cost.layer.substr(0, cost.layer.rfind('/')) : "(other programs)";
      add_cost(cost, folded);
    }
    table = std::move(folded);
  }
  std::vector<LayerCost> costs;
  costs.reserve(table.size());
  for (auto& entry : table) costs.push_back(std::move(entry.second));
  return costs;
}

std::string collective_name(const EventKind& op) {
  const std::string_view name = collective_in(lowercase(op.name + op.category + op.hlo_op));
  return std::string(name.empty() ? "collective" : name);
}

class LayerAdder {
 public:
  LayerAdder(const DeviceActivity& device, const ProgramIndex& programs) : device_(device), ops_(device.ops) {
    std::map<std::string, DeviceGroup> groups;
    for (OpUse& op : ops_) {
      complete(op, programs);
      if (op.kind.group) groups[op.kind.name] = *op.kind.group;
      if (is_backward(op.kind.op_path)) training_programs_.insert(op.program);
    }
    // In a trace, only the start of an asynchronous collective names its groups.
    for (OpUse& op : ops_) {
      const auto start = groups.find(std::string(before(last_part(op.kind.instruction, '%'), ")")));
      if (!op.kind.group && start != groups.end()) op.kind.group = start->second;
    }
  }

  std::vector<LayerCost> layers() const {
    const double busy = device_.facts.busy_seconds;
    double op_seconds = 0;
    for (const OpUse& op : ops_) op_seconds += op.seconds;
    // Streams and threads that run at once share the time.
    const double scale = std::min(1.0, ratio(busy, op_seconds));
    CostTable table;
    for (const OpUse& op : ops_) {
      if (op.count == 0) continue;
      const bool is_redone_by_xla = contains(op.kind.name, ".remat") || contains(op.kind.hlo_op, ".remat");
      add_cost(
          {layer_in(op.program, op.kind.op_path),
           is_redone_by_xla ? Pass::kRecomputed : pass_in(op.program, op.kind.op_path), scale * op.seconds,
           op.count * op.kind.flops, op.count * op.kind.bytes, 0, op.work == Work::kKernel ? scale * op.seconds : 0},
          table);
    }
    if (busy - op_seconds > 1e-6 * busy) add_cost({"(between ops)", Pass::kOther, busy - op_seconds}, table);
    if (main_program_ != nullptr) {
      const std::string& name = device_.facts.runs.program;
      for (const auto& [origin, bytes] : main_program_->held_bytes) {
        const std::string& path = main_program_->origins[origin].op_name;
        add_cost({.layer = layer_in(name, path), .pass = pass_in(name, path), .held_bytes = bytes}, table);
      }
    }
    return largest_costs(std::move(table), busy);
  }

  std::vector<ExchangeCost> exchanges() const {
    double exposed = 0;
    double hidden = 0;
    for (const OpUse& op : ops_) {
      exposed += op.exposed_seconds;
      hidden += op.hidden_seconds;
    }
    std::map<std::tuple<std::string, std::optional<DeviceGroup>, std::string>, ExchangeCost> sums;
    const TimeSplit& split = device_.facts.split;
    for (const OpUse& op : ops_) {
      if (op.exposed_seconds + op.hidden_seconds == 0) continue;
      const ExchangeCost blank{collective_name(op.kind), op.kind.group, layer_in(op.program, op.kind.op_path)};
      ExchangeCost& sum = sums.try_emplace({blank.op, blank.group, blank.layer}, blank).first->second;
      // Collectives that run at once share the time.
      sum.exposed_seconds += ratio(op.exposed_seconds, exposed) * split.exposed_seconds;
      sum.hidden_seconds += ratio(op.hidden_seconds, hidden) * split.overlapped_seconds;
    }
    std::vector<ExchangeCost> all;
    all.reserve(sums.size());
    for (auto& entry : sums) all.push_back(std::move(entry.second));
    std::ranges::stable_sort(all, std::greater<>(), &ExchangeCost::exposed_seconds);
    if (all.size() <= kMostExchangeCosts) return all;
    ExchangeCost rest{"collective"};
    for (; all.size() >= kMostExchangeCosts; all.pop_back()) {
      rest.exposed_seconds += all.back().exposed_seconds;
      rest.hidden_seconds += all.back().hidden_seconds;
    }
    all.push_back(rest);
    return all;
  }

 private:
  void complete(OpUse& op, const ProgramIndex& programs) {
    const ProgramIndex::Program* program = programs.find(op.kind.program_id, op.program);
    if (program == nullptr) return;
    if (op.program == device_.facts.runs.program && op.seconds >= longest_seconds_) {
      longest_seconds_ = op.seconds;
      main_program_ = program;
    }
    const auto found = program->ops.find(op.kind.op_name());
    if (found == program->ops.end()) return;
    if (op.kind.op_path.empty()) op.kind.op_path = program->origins[found->second.origin].op_name;
    if (!op.kind.group) op.kind.group = found->second.group;
    if (op.work != Work::kNone) op.work = found->second.work;
    // On a GPU one op can be several kernels, and its products count once.
    if (op.kind.flops == 0 && counted_.insert(&found->second).second) op.kind.flops = found->second.flops;
  }

  static std::string layer_in(const std::string& program, std::string_view path) {
    std::string layer(before(bare_function_name(program.empty() ? before(path, "/") : program), "."));
    if (layer.empty() || (program.empty() && !contains(before(path, "/"), "("))) layer = "(unknown program)";
    const std::string scopes = layer_of(path, kMostScopeLevels);
    return clipped(scopes.empty() ? layer : layer + "/" + scopes, kLongestLayerBytes);
  }

  Pass pass_in(const std::string& program, std::string_view path) const {
    if (is_recomputed(path)) return Pass::kRecomputed;
    if (is_backward(path)) return Pass::kBackward;
    if (contains(path, "jvp(")) return Pass::kForward;
    // Other frameworks' names do not tell the forward pass from the update.
    if (!starts_with_any(path, {"jit(", "pjit(", "pmap("})) return Pass::kOther;
    return training_programs_.contains(program) ? Pass::kOptimizer
           : training_programs_.empty()         ? Pass::kForward
                                                : Pass::kOther;
  }

  const DeviceActivity& device_;
  std::vector<OpUse> ops_;
  std::set<std::string> training_programs_;
  std::set<const ProgramIndex::Op*> counted_;
  const ProgramIndex::Program* main_program_ = nullptr;
  double longest_seconds_ = 0;
};

}  // namespace

LayerFacts costs_by_layer(const DeviceActivity& device, const ProgramIndex& programs) {
  const LayerAdder adder(device, programs);
  return {device.step_count, adder.layers(), adder.exchanges()};
}

}  // namespace xla_doctor
