#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.h"
#include "facts/evidence.h"
#include "model/mesh.h"
#include "model/opcode.h"

namespace xla_doctor {

// Ops that cost the same, as those of repeated layers do. The figures are of one run on one device, and hold on any
// chip.
struct OpCost {
  std::string name;  // Of one of them.
  Work work = Work::kMemory;
  ProductPrecision precision = ProductPrecision::kDefault;
  bool is_backward = false;
  bool is_recomputed = false;
  std::string program;    // Only in a profile, which has several.
  std::string layer;      // "Model/Block_*/mlp"
  std::string primitive;  // JAX's, as "dot_general".
  Site site;
  Evidence evidence;
  std::string array;  // Its scores if it has any, or else its largest.

  double runs = 0;              // Of them all, in one step.
  double measured_seconds = 0;  // Likewise. Of a collective, only what no computing hides.

  double flops = 0;  // Of its products, or what a kernel declares.
  std::string operand_type;
  ProductSides sides;

  double bytes = 0;  // To and from HBM. The next three are parts of it.
  double weight_bytes = 0;
  double f32_activation_bytes = 0;
  double score_bytes = 0;       // Of attention.
  bool is_inside_tile = false;  // It updates a slice along an axis that is tiled.

  std::string collective;
  double exchanged_bytes = 0;  // The larger of what it takes and what it yields.
  DeviceGroup group;
  bool exchanges_weights = false;  // Or their gradients.
  double kept_share = 1;           // Of an all-reduce's result. The compiler does not send the rest back.

  double host_bytes = 0;  // To or from the host.

  std::vector<uint32_t> members;  // Hashes of their names, by which a profile finds them.

  // Of a collective: whether it is such as tensor and sequence parallelism have, on purpose.
  bool is_for_product() const {
    return is_one_of(primitive, {"dot_general", "conv_general_dilated", "sharding_constraint", "reshard", "shard_map"});
  }
};

}  // namespace xla_doctor
