#include "analysis/compiler/body.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/hash.h"

namespace xla_doctor {
namespace {

// A hundred times an unrolled model of a hundred layers, and about 400 MB here.
constexpr size_t kMostInlinedInstructions = 3'000'000;

class Simplifier {
 public:
  explicit Simplifier(const Graph& graph) : graph_(graph) {}

  std::optional<Body> simplify(const Computation& computation) {
    for (const Id id : computation.parameters)
      body_.parameters.push_back(body_.add({computation.instructions[id], computation.name_of(id)}));
    body_.root = expand(computation, body_.parameters);
    return body_.root == kNoId ? std::nullopt : std::optional(body_.without_dead_nodes());
  }

 private:
  // Returns the node of its result, or kNoId.
  Id expand(const Computation& computation, const std::vector<Id>& arguments) {
    expanded_ += computation.size();
    if (computation.root == kNoId || arguments.size() != computation.parameters.size() ||
        expanded_ > kMostInlinedInstructions)
      return kNoId;
    std::vector<Id> nodes(computation.size(), kNoId);
    for (size_t index = 0; index < arguments.size(); ++index) nodes[computation.parameters[index]] = arguments[index];
    for (Id id = 0; id < computation.size(); ++id) {
      if (nodes[id] != kNoId) continue;
      const std::span<const Id> callees = computation.callees(id);
      Node node{computation.instructions[id], computation.name_of(id), {}, {callees.begin(), callees.end()}};
      for (const Id operand : computation.operands(id)) node.operands.push_back(nodes[operand]);
      nodes[id] = value_of(std::move(node));
      if (nodes[id] == kNoId) return kNoId;
    }
    return nodes[computation.root];
  }

  Id value_of(Node node) {
    const OpKind kind = graph_.kind(node.instruction);
    if (kind == OpKind::kCall && node.callees.size() == 1) {
      const Id result = expand(graph_.computations[node.callees.front()], node.operands);
      // StableHLO returns even a lone result in a list.
      return result == kNoId || graph_.type(node.instruction).is_tuple ? result
                                                                       : element_of(result, 0).value_or(result);
    }
    if (node.operands.size() == 1) {
      const bool is_barrier = contains(graph_.opcodes[node.instruction.opcode].name, "barrier");
      if (kind == OpKind::kCopy || (kind == OpKind::kAnnotation && !is_barrier)) return node.operands.front();
      const auto element = element_of(node.operands.front(), node.instruction.number);
      if (kind == OpKind::kTupleElement && element) return *element;
    }
    if (adds_two_sums(node)) {
      Node sum = body_.nodes[node.operands.front()];
      for (Id& operand : node.operands) operand = body_.nodes[operand].operands.front();
      sum.operands = {value_of(std::move(node))};
      return value_of(std::move(sum));
    }
    if (kind == OpKind::kRandom || kind == OpKind::kParameter ||
        (kind == OpKind::kConstant && node.instruction.number == Graph::kUnprintedLiteral))
      return body_.add(std::move(node));
    const Instruction& instruction = node.instruction;
    uint64_t key = hash_of(instruction.opcode, instruction.type, instruction.attributes, instruction.number);
    for (const std::vector<Id>* ids : {&node.operands, &node.callees}) {
      for (const Id id : *ids) key = mixed(key, id);
    }
    const auto [known, is_new] = known_.try_emplace(key, body_.size());
    return is_new ? body_.add(std::move(node)) : known->second;
  }

  // One all-reduce of the sum does for both.
  bool adds_two_sums(const Node& node) const {
    return node.operands.size() == 2 && graph_.opcodes[node.instruction.opcode].name == "add" &&
           node.operands.front() != node.operands.back() && std::ranges::all_of(node.operands, [&](Id operand) {
             const Node& sum = body_.nodes[operand];
             return graph_.opcodes[sum.instruction.opcode].name == "all-reduce" && sum.operands.size() == 1 &&
                    sum.instruction.number == body_.nodes[node.operands.front()].instruction.number;
           });
  }

  std::optional<Id> element_of(Id tuple, size_t index) const {
    const Node& node = body_.nodes[tuple];
    if (graph_.kind(node.instruction) != OpKind::kTuple || index >= node.operands.size()) return std::nullopt;
    return node.operands[index];
  }

  const Graph& graph_;
  Body body_;
  std::unordered_map<uint64_t, Id> known_;
  size_t expanded_ = 0;
};

}  // namespace

Id Body::add(Node node) {
  nodes.push_back(std::move(node));
  return size() - 1;
}

std::vector<std::vector<Id>> Body::users() const {
  std::vector<std::vector<Id>> all(size());
  for (Id id = 0; id < size(); ++id) {
    for (const Id operand : nodes[id].operands) {
      if (all[operand].empty() || all[operand].back() != id) all[operand].push_back(id);
    }
  }
  return all;
}

Body Body::reordered(const std::vector<Id>& order) const {
  Body body;
  std::vector<Id> moved(size());
  for (const Id id : order) {
    moved[id] = body.add(nodes[id]);
    for (Id& operand : body.nodes.back().operands) operand = moved[operand];
  }
  for (const Id parameter : parameters) body.parameters.push_back(moved[parameter]);
  body.root = moved[root];
  return body;
}

Body Body::without_dead_nodes() const {
  std::vector<bool> is_needed(size());
  is_needed[root] = true;
  for (const Id parameter : parameters) is_needed[parameter] = true;
  std::vector<Id> order;
  for (Id id = size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    order.push_back(id);
    for (const Id operand : nodes[id].operands) is_needed[operand] = true;
  }
  std::reverse(order.begin(), order.end());
  return reordered(order);
}

Computation Body::as_computation() const {
  Computation computation{.parameters = parameters, .root = root};
  for (const Node& node : nodes) {
    computation.names += node.name;
    computation.operand_ids.insert(computation.operand_ids.end(), node.operands.begin(), node.operands.end());
    computation.read_bytes.insert(computation.read_bytes.end(), node.read_bytes.begin(), node.read_bytes.end());
    computation.callee_ids.insert(computation.callee_ids.end(), node.callees.begin(), node.callees.end());
    Instruction& instruction = computation.instructions.emplace_back(node.instruction);
    instruction.name_end = static_cast<uint32_t>(computation.names.size());
    instruction.operands_end = static_cast<uint32_t>(computation.operand_ids.size());
    instruction.callees_end = static_cast<uint32_t>(computation.callee_ids.size());
  }
  return computation;
}

std::optional<Body> simplified_body(const Graph& graph, Id computation) {
  return Simplifier(graph).simplify(graph.computations[computation]);
}

}  // namespace xla_doctor
