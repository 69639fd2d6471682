#include "analysis/graph/values.h"

#include <algorithm>
#include <span>

#include "base/hash.h"

namespace xla_doctor {
namespace {

// Calls that each make several calls multiply without bound.
constexpr double kLargestInlinedSize = 1e15;

}  // namespace

ValueFlow::ValueFlow(const Graph& graph, const Computation& computation, const std::vector<CalleeSummary>& summaries)
    : graph(graph), computation(computation), summaries_(summaries) {
  values.reserve(computation.size());
  for (Id id = 0; id < computation.size(); ++id) values.push_back(value_of(id));
}

bool ValueFlow::contracts(Id id) const {
  return graph.kind(computation.instructions[id]) == OpKind::kContraction ||
         std::ranges::any_of(computation.callees(id), [&](Id callee) { return summaries_[callee].has_contraction; });
}

// What a tuple element was before it was packed, as rematerialisation packs weights for its barrier.
Id ValueFlow::element_source(Id id) const {
  Id tuple = computation.operands(id).front();
  const auto kind = [&] { return graph.kind(computation.instructions[tuple]); };
  if (kind() == OpKind::kAnnotation && computation.operands(tuple).size() == 1)
    tuple = computation.operands(tuple).front();
  const size_t index = computation.instructions[id].number;
  const bool is_packed = kind() == OpKind::kTuple || kind() == OpKind::kAnnotation;
  if (is_packed && index < computation.operands(tuple).size()) return computation.operands(tuple)[index];
  return kind() == OpKind::kParameter ? id : kNoId;
}

Value ValueFlow::value_of(Id id) const {
  using enum OpKind;
  const Instruction& instruction = computation.instructions[id];
  const std::span<const Id> operands = computation.operands(id);
  const ValueType& type = graph.type(instruction);
  const OpKind kind = graph.kind(instruction);
  const Id source = kind == kTupleElement && !operands.empty() ? element_source(id) : kNoId;
  if (kind == kParameter || source == id || (kind == kConstant && instruction.number == Graph::kUnprintedLiteral)) {
    return {hash_of(id), type.array && type.array->dimensions.empty() ? Value::kTrivial : id};
  }
  if (source != kNoId) return values[source];
  if (operands.size() == 1 && (kind == kAnnotation || kind == kCopy || kind == kCopyStart || kind == kCopyDone))
    return values[operands.front()];

  Value value{hash_of(instruction.opcode, type.hash, instruction.attributes), Value::kTrivial};
  // PyTorch's lazy IR does not print where a slice starts.
  if (kind == kRandom || (kind == kSlice && graph.format == Graph::Format::kLazyIr)) value.number = hash_of(id);
  value.is_sliced = kind == kSlice ? 1 : 0;
  for (const Id callee : computation.callees(id)) value.number = mixed(value.number, summaries_[callee].hash);
  for (const Id operand : operands) {
    const Value& input = values[operand];
    value.number = mixed(value.number, input.number);
    value.depth = std::max<uint32_t>(value.depth, input.depth);
    if (input.root == Value::kTrivial) continue;
    value.root = value.root == Value::kTrivial || value.root == input.root ? input.root : kNoId;
    value.is_sliced |= input.is_sliced;
  }
  if (contracts(id)) {
    value.root = kNoId;
    ++value.depth;
  }
  return value;
}

double ValueFlow::size_of(Id id) const {
  double size = computation.instructions[id].is_implicit ? 0 : 1;
  for (const Id callee : computation.callees(id)) size += summaries_[callee].size;
  return size;
}

CalleeSummary ValueFlow::summary() const {
  CalleeSummary summary{.hash = computation.root == kNoId ? 0 : values[computation.root].number};
  std::vector<uint8_t> sides_by_root(computation.size());
  for (Id id = 0; id < computation.size(); ++id) {
    const Instruction& instruction = computation.instructions[id];
    summary.size += size_of(id);
    summary.unfused_size += instruction.is_implicit ? 0 : 1;
    const OpKind kind = graph.kind(instruction);
    if (kind == OpKind::kCall || kind == OpKind::kWhile || kind == OpKind::kConditional) {
      for (const Id callee : computation.callees(id)) summary.unfused_size += summaries_[callee].unfused_size;
    }
    summary.has_contraction |= contracts(id);
    for_each_factor(id, [&](Id factor, uint8_t sides) {
      if (values[factor].has_root()) sides_by_root[values[factor].root] |= sides;
    });
  }
  summary.size = std::min(summary.size, kLargestInlinedSize);
  summary.unfused_size = std::min(summary.unfused_size, kLargestInlinedSize);
  for (const Id parameter : computation.parameters) summary.sides.push_back(sides_by_root[parameter]);
  return summary;
}

}  // namespace xla_doctor
