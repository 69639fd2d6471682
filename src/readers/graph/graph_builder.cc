#include "readers/graph/graph_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "readers/graph/brackets.h"
#include "readers/graph/op_attributes.h"

namespace xla_doctor {
namespace {

constexpr size_t kLongestKeptTextBytes = 400;

// A large table grows eightfold. What is not yet written takes no memory, whereas each move copies all of it.
void make_room(auto& table, size_t more) {
  constexpr size_t kFewestItems = size_t{1} << 16;
  constexpr size_t kMostItems = size_t{1} << 22;
  if (table.size() + more > table.capacity() && table.size() >= kFewestItems && table.size() < kMostItems)
    table.reserve(8 * table.size() + more);
}

// Takes off computations that call nothing that is left. What remains calls itself.
std::vector<Id> order_callees_first(const Graph& graph) {
  const size_t count = graph.computations.size();
  std::vector<std::vector<Id>> callers(count);
  std::vector<size_t> waiting(count);
  std::vector<size_t> depth(count);
  std::vector<Id> order;
  for (Id id = 0; id < count; ++id) {
    for (const Id callee : graph.computations[id].callee_ids) callers[callee].push_back(id);
    waiting[id] = graph.computations[id].callee_ids.size();
    if (waiting[id] == 0) order.push_back(id);
  }
  for (size_t next = 0; next < order.size(); ++next) {
    const Id done = order[next];
    if (depth[done] > kDeepestNesting) refuse_nesting("calls");
    for (const Id caller : callers[done]) {
      depth[caller] = std::max(depth[caller], depth[done] + 1);
      if (--waiting[caller] == 0) order.push_back(caller);
    }
  }
  if (order.size() < count) throw InputError("it is cyclic: a computation ends up calling itself");
  return order;
}

}  // namespace

void refuse_nesting(std::string_view what) {
  throw InputError(fmt::format("its {} are nested over {} deep", what, kDeepestNesting));
}

GraphBuilder::GraphBuilder(Graph::Format format) {
  graph.format = format;
  text("");
  array_type(std::nullopt);
  graph.frames.emplace_back();
  origin("", 0);
}

uint16_t GraphBuilder::opcode(std::string_view name) {
  return static_cast<uint16_t>(opcodes_.get(hash_text(name), [&] {
    if (graph.opcodes.size() == UINT16_MAX) throw InputError("it has over 65,535 kinds of op");
    return appended(graph.opcodes, opcode_named(name));
  }));
}

Id GraphBuilder::array_type(std::optional<Shape> shape) {
  ValueType type{.leaves = {static_cast<Id>(graph.types.size())}};
  if (shape) {
    type.bytes = shape->padded_bytes();
    type.hash = hash_text(shape->name());
    type.array = std::move(shape);
  }
  return appended(graph.types, std::move(type));
}

Id GraphBuilder::tuple_type(std::vector<Id> elements) {
  uint64_t key = 0;
  for (const Id element : elements) key = mixed(key, element);
  return types_.get(key, [&] {
    ValueType type{.is_tuple = true, .elements = std::move(elements)};
    for (const Id id : type.elements) {
      const ValueType& element = graph.types[id];
      type.leaves.insert(type.leaves.end(), element.leaves.begin(), element.leaves.end());
      type.hash = mixed(type.hash, element.hash);
      type.bytes += element.bytes;
    }
    return appended(graph.types, std::move(type));
  });
}

Id GraphBuilder::hlo_type(std::string_view text, size_t depth) {
  if (text.starts_with("/*")) text = trimmed(after(text, "*/"));
  return types_.get(hash_text(text), [&] {
    if (!text.starts_with('(')) return array_type(parse_shape(text));
    if (depth == kDeepestNesting) refuse_nesting("tuples");
    std::vector<Id> elements;
    for_each_item(text.substr(1), [&](std::string_view item) { elements.push_back(hlo_type(item, depth + 1)); });
    return tuple_type(std::move(elements));
  });
}

Id GraphBuilder::text(std::string_view text) {
  return texts_.get(hash_text(text), [&] { return appended(graph.texts, clipped(text, kLongestKeptTextBytes)); });
}

Id GraphBuilder::literal(std::string_view text) {
  constexpr size_t kLongestLiteralBytes = 100;
  const bool is_printed = text.size() <= kLongestLiteralBytes && !contains_any(text, {"...", "elided"});
  return is_printed ? this->text(text) : Graph::kUnprintedLiteral;
}

Id GraphBuilder::frame(std::string_view file, std::string_view function, int64_t line, Id caller) {
  if (file.empty()) return caller;
  const StackFrame frame{text(file), text(function), line, caller};
  return frames_.get(hash_of(frame.file, frame.function, line, caller), [&] { return appended(graph.frames, frame); });
}

Id GraphBuilder::origin(std::string_view op_name, Id frame) {
  return origins_.get(mixed(hash_text(op_name), frame), [&] {
    std::string name = clipped(op_name, kLongestKeptTextBytes);
    std::erase(name, '\\');
    return appended(graph.origins, {std::move(name), frame});
  });
}

Id GraphBuilder::device_group(std::string_view attributes) {
  constexpr size_t kMostGroups = 1024;
  const size_t start = std::min(attributes.find("replica_groups="), attributes.find("source_target_pairs="));
  if (start == std::string_view::npos || graph.device_groups.size() == kMostGroups) return 0;
  // What follows the groups differs from op to op.
  std::string_view groups = attributes.substr(start);
  for (const char* key : {", dimensions=", ", use_global", ", to_apply=", ", metadata="}) groups = before(groups, key);
  return groups_.get(hash_text(groups), [&] { return appended(graph.device_groups, device_group_in(groups)); });
}

Id GraphBuilder::product(uint32_t depth, ProductPrecision precision) {
  const Shape* wider = operand_shape(0);
  if (const Shape* right = operand_shape(1);
      wider == nullptr || (right != nullptr && right->element_bits > wider->element_bits))
    wider = right;
  const std::string type = wider == nullptr ? "" : wider->type;
  const auto elements = [&](size_t operand) {
    return operand_shape(operand) != nullptr ? operand_shape(operand)->element_count() : 0;
  };
  const double left = elements(0);
  const double right = elements(1);
  const uint64_t key = hash_of(depth, hash_text(type), static_cast<int>(precision), std::bit_cast<uint64_t>(left),
                               std::bit_cast<uint64_t>(right));
  return arithmetic_.get(key, [&] {
    return appended(graph.arithmetic, {static_cast<double>(depth), type, precision, left, right});
  });
}

Id GraphBuilder::kernel(std::string_view backend_config) {
  const std::vector<int64_t> flops =
      integers_in(between(between(backend_config, "\"cost_estimate\"", "}"), "\"flops\"", ","));
  if (flops.empty()) return 0;
  return arithmetic_.get(hash_of(flops.front()), [&] {
    return appended(graph.arithmetic, {.kernel_flops = static_cast<double>(flops.front())});
  });
}

Id GraphBuilder::computation(std::string_view name) {
  return computations_.get(hash_text(name),
                           [&] { return appended(graph.computations, {clipped(name, kLongestKeptTextBytes)}); });
}

void GraphBuilder::begin_computation(Id id) {
  while (!scopes_.empty()) end_computation();
  graph.computations[id] = {graph.computations[id].name};
  scopes_.push_back({id, false});
}

Id GraphBuilder::begin_region() {
  if (scopes_.size() == kDeepestNesting) refuse_nesting("regions");
  scopes_.push_back({appended(graph.computations, {}), true});
  return scopes_.back().id;
}

std::vector<std::string> GraphBuilder::end_computation() {
  Computation& done = current();
  if (done.root == kNoId && done.size() > 0) done.root = done.size() - 1;
  std::ranges::stable_sort(done.parameters, {}, [&](Id id) { return done.instructions[id].number; });
  std::vector<std::string> captured = std::move(scopes_.back().captured);
  scopes_.pop_back();
  return captured;
}

Id GraphBuilder::find(std::string_view name) {
  Scope& scope = scopes_.back();
  if (const Id id = scope.names.find(current(), name); id != kNoId) return id;
  for (size_t level = scopes_.size() - 1; level > 0 && scopes_[level].is_region; --level) {
    const Computation& outer = graph.computations[scopes_[level - 1].id];
    if (const Id id = scopes_[level - 1].names.find(outer, name); id != kNoId) {
      scope.captured.emplace_back(name);
      Instruction parameter = outer.instructions[id];
      parameter.opcode = opcode("parameter");
      parameter.number = UINT32_MAX;
      return add_implicit(name, parameter, kNoId);
    }
  }
  scope.missing.insert(hash_text(name));
  graph.has_unknown_operands = true;
  return kNoId;
}

void GraphBuilder::add_operand(Id id) {
  if (id != kNoId) operands_.push_back(id);
}

const Shape* GraphBuilder::operand_shape(size_t index) {
  const std::optional<Shape>& shape = graph.types[operand_type(index)].array;
  return shape ? &*shape : nullptr;
}

Id GraphBuilder::add(std::string_view name, Instruction instruction) {
  Scope& scope = scopes_.back();
  Computation& into = current();
  if (!scope.missing.empty() && scope.missing.contains(hash_text(name))) {
    throw InputError(fmt::format("it is cyclic or out of order: {} is used before line {} defines it",
                                 clipped(name, 100), instruction.line));
  }
  if (into.names.size() + into.operand_ids.size() + name.size() + operands_.size() >= UINT32_MAX)
    throw InputError("one computation has over 4 GiB of names");
  make_room(into.instructions, 1);
  make_room(into.names, name.size());
  make_room(into.operand_ids, operands_.size());
  into.names += name;
  for (const Id operand : operands_) into.operand_ids.push_back(operand);
  for (const Id callee : callees_) into.callee_ids.push_back(callee);
  operands_.clear();
  callees_.clear();
  instruction.name_end = static_cast<uint32_t>(into.names.size());
  instruction.operands_end = static_cast<uint32_t>(into.operand_ids.size());
  instruction.callees_end = static_cast<uint32_t>(into.callee_ids.size());
  const Id id = appended(into.instructions, instruction);
  if (graph.kind(instruction) == OpKind::kParameter) into.parameters.push_back(id);
  scope.names.add(id, name);
  return id;
}

// It is added while the operands of another are being gathered.
Id GraphBuilder::add_implicit(std::string_view name, Instruction instruction, Id operand) {
  std::vector<Id> operands = std::exchange(operands_, {});
  std::vector<Id> callees = std::exchange(callees_, {});
  add_operand(operand);
  instruction.is_implicit = true;
  const Id id = add(name, instruction);
  operands_ = std::move(operands);
  callees_ = std::move(callees);
  return id;
}

Id GraphBuilder::element(std::string_view name, Id tuple, int64_t index) {
  if (tuple == kNoId) return kNoId;
  if (const Id known = scopes_.back().names.find(current(), name); known != kNoId) return known;
  Instruction instruction = current().instructions[tuple];
  const std::vector<Id>& elements = graph.type(instruction).elements;
  if (index >= std::ssize(elements)) return tuple;
  instruction.type = elements[static_cast<size_t>(index)];
  instruction.opcode = opcode("get-tuple-element");
  instruction.number = instruction.attributes = static_cast<uint32_t>(index);
  return add_implicit(name, instruction, tuple);
}

Graph GraphBuilder::finish() {
  while (!scopes_.empty()) end_computation();
  graph.callees_first = order_callees_first(graph);
  if (graph.entry != kNoId && graph.computations[graph.entry].root == kNoId) graph.entry = kNoId;
  return std::move(graph);
}

}  // namespace xla_doctor
