#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/mesh.h"
#include "model/opcode.h"
#include "model/shape.h"

namespace xla_doctor {

// An index into one of a graph's tables.
using Id = uint32_t;
inline constexpr Id kNoId = UINT32_MAX;

struct ValueType {
  std::optional<Shape> array;  // Empty for a tuple or a token.
  bool is_tuple = false;
  std::vector<Id> elements;
  std::vector<Id> leaves;  // The types of all that is not a tuple in it, in order.
  uint64_t hash = 0;       // Of element types and dimensions, whatever the layout.
  double bytes = 0;        // With padding.
};

// One level of a Python stack. Frame 0 stands for none, and a caller always has a lower id than its callee.
struct StackFrame {
  Id file = 0;
  Id function = 0;
  int64_t line = 0;
  Id caller = 0;
};

// Where an instruction came from. Origin 0 stands for unknown.
struct OpOrigin {
  std::string op_name;
  Id frame = 0;
};

// What a product or a kernel computes. Entry 0 stands for unknown.
struct Arithmetic {
  double depth = 0;          // The terms that a product sums for each output.
  std::string operand_type;  // The wider of its two.
  ProductPrecision precision = ProductPrecision::kDefault;
  double left_elements = 0;
  double right_elements = 0;

  // Of a kernel: what its author says, or a rehearsal has counted.
  double kernel_flops = 0;
  bool may_skip = false;  // Some of those.
  double kernel_bytes = 0;
  ProductSides kernel_sides;
};

// A dump can hold tens of millions, so everything of variable size is in a table.
struct Instruction {
  uint16_t opcode = 0;
  bool is_implicit = false;  // The text has no line for it.
  Id type = 0;
  Id origin = 0;
  uint32_t attributes = 0;  // A hash of those that decide its value.
  // A parameter's or tuple element's index; a product's or a kernel's `Graph::arithmetic`; a while's trips, or 0 if
  // unknown; a constant's text, in `Graph::texts`; 1 for a fusion that loops over elements; a collective's first
  // group, in `Graph::device_groups`.
  uint32_t number = 0;
  uint32_t line = 0;
  uint32_t name_end = 0;  // Each range starts where that of the instruction before ends.
  uint32_t operands_end = 0;
  uint32_t callees_end = 0;
};

// A result that an instruction promises to write over one of its operands.
struct OperandAlias {
  Id instruction;
  std::vector<int64_t> output_path;
  size_t operand;
  std::vector<int64_t> operand_path;
};

// Operands always come before their users.
struct Computation {
  std::string name;
  std::vector<Instruction> instructions;
  std::string names;
  std::vector<Id> operand_ids;
  std::vector<float> read_bytes;  // Of each of those. Only where the fusions are our model's, which have no bodies.
  std::vector<Id> callee_ids;     // A while has its condition, then its body.
  std::vector<Id> parameters;     // By number.
  std::vector<OperandAlias> aliases;
  Id root = kNoId;

  Id size() const { return static_cast<Id>(instructions.size()); }
  std::span<const Id> operands(Id id) const { return range(std::span(operand_ids), id, &Instruction::operands_end); }
  std::span<const float> reads(Id id) const { return range(std::span(read_bytes), id, &Instruction::operands_end); }
  std::span<const Id> callees(Id id) const { return range(std::span(callee_ids), id, &Instruction::callees_end); }
  std::string_view name_of(Id id) const {
    const std::span<const char> text = range(std::span(names), id, &Instruction::name_end);
    return {text.data(), text.size()};
  }

 private:
  template <typename Item>
  std::span<const Item> range(std::span<const Item> all, Id id, uint32_t Instruction::*end) const {
    const uint32_t first = id == 0 ? 0 : instructions[id - 1].*end;
    return all.subspan(first, instructions[id].*end - first);
  }
};

// The caller gives up an argument's memory: to one output, or to whichever the compiler picks.
struct Donation {
  size_t parameter = 0;
  std::vector<int64_t> parameter_path;
  std::optional<std::vector<int64_t>> output_path;
};

struct ArgumentSharding {
  size_t parameter;
  double shards;  // 1 when every device holds all of it.
};

// One program, from any format.
struct Graph {
  enum class Format : uint8_t { kHlo, kStableHlo, kLazyIr };
  // A constant's `number` when its text is left out or too long to keep.
  static constexpr Id kUnprintedLiteral = 0;

  Format format = Format::kHlo;
  std::string name;
  int64_t line = 0;
  bool is_scheduled = false;  // Instructions are in the order in which they run.
  bool is_whole = false;
  bool has_unknown_operands = false;  // Lines are missing, or are in a syntax that we do not know.
  bool is_modelled = false;           // Compiled by our model of a compiler.
  double device_count = 1;
  double unprinted_count = 0;  // The instructions that a "slice-start" and the like are short for.
  Id entry = kNoId;
  std::vector<Computation> computations;
  std::vector<Id> callees_first;
  std::vector<Opcode> opcodes;
  std::vector<ValueType> types;
  std::vector<OpOrigin> origins;
  std::vector<StackFrame> frames;
  std::vector<std::string> texts;
  std::vector<DeviceGroup> device_groups = {{}};
  std::vector<Arithmetic> arithmetic = {{}};
  std::vector<Donation> donations;
  std::vector<ArgumentSharding> shardings;
  std::optional<Id> barrier_frame;  // Set when PyTorch/XLA saved it as it was about to run.

  OpKind kind(const Instruction& instruction) const { return opcodes[instruction.opcode].kind; }
  const ValueType& type(const Instruction& instruction) const { return types[instruction.type]; }
  // Null for a tuple or a token.
  const Shape* shape(Id type) const {
    const std::optional<Shape>& array = types[type].array;
    return array ? &*array : nullptr;
  }
};

// Some neighbouring leaves of a type.
struct LeafRange {
  size_t first = 0;
  size_t count = 0;
};

// The leaves under a path of tuple indices; none if the type has no such element.
LeafRange leaves_at(const Graph& graph, Id type, std::span<const int64_t> path);
inline LeafRange leaves_at(const Graph& graph, Id type, int64_t index) { return leaves_at(graph, type, {&index, 1}); }

// "f32[8,128]", or "(f32[8], s32[], ...)".
std::string type_name(const Graph& graph, Id type);

}  // namespace xla_doctor
