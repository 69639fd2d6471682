#include "analysis/profile/op_classes.h"

#include <algorithm>

#include "analysis/graph/scopes.h"
#include "analysis/profile/op_text.h"
#include "base/text.h"

namespace xla_doctor {

OpClass classify_op(const EventKind& kind) {
  // Never the whole instruction, whose operands may be named after collectives.
  const std::string words = kind.name + " " + kind.category + " " + kind.hlo_op;
  const std::string_view stem = before(kind.name, ".");
  // The CPU has no categories, and names a collective after the JAX function that made it.
  const bool has_jax_name = kind.category.empty() && starts_with_any(stem, {"pmax", "pmin"});
  // Collectives between slices pass through the hosts, as sends and receives.
  const bool is_between_slices = contains(kind.instruction, "_xla_megascale_transfer_type");
  const std::string_view collective = collective_in(words);
  const bool is_named =
      !collective.empty() && (contains(words, collective) ||
                              (kind.category.empty() && !contains(stem, "fusion") && !collective_in(stem).empty()));
  if (has_jax_name || is_between_slices || is_named || contains_any(words, {"collective-", "nccl", "rccl"})) {
    return OpClass::kCollective;
  }
  if (is_one_of(stem, {"while", "conditional", "cond", "call"}) ||
      is_one_of(kind.category, {"while", "conditional", "call"}))
    return OpClass::kWrapper;
  if (contains(words, "infeed")) return OpClass::kInfeed;
  const bool moves_data = contains_any(words, {"copy-", "async-", "slice-", "data formatting"});
  if (moves_data && contains(kind.instruction, "S(5)")) return OpClass::kTransfer;  // Memory space 5 is the host's.
  const bool reaches_host = contains_any(words, {"outfeed", "host send", "host recv", "H2D", "D2H", "HtoD", "DtoH"}) ||
                            contains(kind.instruction, "is_host_transfer=true");
  return reaches_host ? OpClass::kTransfer : OpClass::kCompute;
}

Work work_of(const EventKind& kind, OpClass op_class) {
  if (op_class != OpClass::kCompute) return op_class == OpClass::kCollective ? Work::kCollective : Work::kNone;
  if (contains(kind.category, "convolution")) return Work::kProduct;
  if (kind.category == "data formatting") return Work::kLayout;
  const std::string_view name = before(kind.op_name(), ".");
  const std::string_view primitive = primitive_of(kind.op_path);
  const bool multiplies = is_one_of(primitive, {"dot_general", "conv_general_dilated"});
  if (const std::string opcode = opcode_in(kind.instruction); !opcode.empty() && opcode != "fusion")
    return std::max(Work::kPrefetch, opcode_named(opcode).work);
  if (contains_any(name, {"gemm", "cublas", "cudnn-conv"}) || (name == "custom-call" && multiplies))
    return Work::kProduct;
  // A fusion is named after the ops in it, or else only its origin tells.
  Work work = Work::kNone;
  for (const std::string_view word : split(name, "_")) {
    if (!is_one_of(word, {"fusion", "input", "loop", "wrapped"})) work = std::max(work, opcode_named(word).work);
  }
  if (contains(name, "select_and_scatter")) return Work::kMemory;
  if (work != Work::kNone && work != Work::kMemory) return work;
  return primitive.starts_with("scatter")                                                            ? Work::kScatter
         : primitive == "gather"                                                                     ? Work::kGather
         : is_one_of(primitive, {"sort", "top_k"})                                                   ? Work::kSort
         : is_one_of(primitive, {"pallas_call", "ffi_call"}) || contains_any(name, {"ffi", "cudnn"}) ? Work::kKernel
                                                                                                     : Work::kMemory;
}

}  // namespace xla_doctor
