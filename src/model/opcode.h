#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace xla_doctor {

// What analysis needs to know of an op. Whatever is unknown is kOther: it reads its operands and makes a new array.
enum class OpKind : uint8_t {
  kOther,
  kParameter,
  kConstant,
  kTuple,
  kTupleElement,
  kAnnotation,  // The same value in the same memory.
  kBitcast,     // Another shape for the same memory.
  kCopy,
  kCopyStart,
  kCopyDone,
  kAsyncStart,  // Yields (operands, results, context).
  kAsyncDone,
  kToHost,
  kToDevice,
  kView,  // Costs no memory once it is fused into its user.
  kSlice,
  kElementwise,
  kUpdate,  // Writes into its first operand.
  kRandom,
  kContraction,
  kFusion,
  kCall,
  kWhile,
  kConditional,
};

// What an op spends its time on. A fusion has the last of these that any op in it has.
enum class Work : uint8_t {
  kNone,
  kPrefetch,  // A copy that runs in the background.
  kLayout,
  kMemory,  // Reading and writing arrays, with little arithmetic.
  kUpdate,
  kGather,
  kSort,
  kScatter,
  kKernel,  // Its FLOPs do not follow from the graph: Pallas, cuDNN attention, a transform.
  kCollective,
  kProduct,
};

enum class ProductPrecision : uint8_t { kDefault, kHigh, kHighest };

// Of one product of two matrices, in a batch of them. 0 if unknown.
struct ProductSides {
  double rows = 0;
  double columns = 0;
  double depth = 0;
};

struct Opcode {
  std::string name;  // As printed, without a StableHLO dialect. A custom call is "custom-call:TARGET".
  OpKind kind = OpKind::kOther;
  std::string_view collective;  // Its HLO name, if it moves data between devices.
  Work work = Work::kMemory;
};

// The HLO name of the collective that some words name, as HLO or JAX spells it. Empty if they name none.
std::string_view collective_in(std::string_view words);

// From the name that HLO, StableHLO or PyTorch's lazy IR gives it.
Opcode opcode_named(std::string_view name);

}  // namespace xla_doctor
