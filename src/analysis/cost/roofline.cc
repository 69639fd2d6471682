#include "analysis/cost/roofline.h"

#include <algorithm>
#include <cmath>

#include "analysis/cost/links.h"
#include "base/statistics.h"
#include "base/text.h"

namespace xla_doctor {
namespace {

// What large products and fusions reach in published profiles of a v6e and an A100.
constexpr double kUsualProductEfficiency = 0.8;
constexpr double kMemoryEfficiency = 0.78;
// Of a plain product's rate, since a softmax lies between a kernel's. Fitted to splash attention on a v6e.
constexpr double kKernelShare = 0.7;
// On a v5p, updates inside a tile ran at 40 GB/s of a core's 1,380.
constexpr double kInsideTileEfficiency = 0.03;
constexpr double kTpuLaunchSeconds = 1e-6;
constexpr double kGpuLaunchSeconds = 2e-6;

double narrow_speed_up(const Chip& chip, std::string_view type) {
  const bool is_integer = is_one_of(type, {"s8", "u8", "i8", "s4", "u4", "i4"});
  const double rate = is_integer ? chip.int8_ops : type.starts_with("f8") ? chip.fp8_flops : 0;
  const bool is_half = is_one_of(type, {"s4", "u4", "i4"}) && chip.is_tpu();
  return std::max(1.0, (is_half ? 2 : 1) * rate / chip.bf16_flops);
}

// A TPU makes f32 of several passes in bf16. A GPU has TF32 at half the rate, and true f32 only outside its tensor
// cores.
double passes_of(const Chip& chip, const OpCost& cost) {
  constexpr double kOutsideTensorCores = 15;
  if (cost.operand_type != "f32") return 1;
  if (!chip.is_tpu()) return cost.precision == ProductPrecision::kHighest ? kOutsideTensorCores : 2;
  return cost.precision == ProductPrecision::kHighest ? 6 : cost.precision == ProductPrecision::kHigh ? 3 : 1;
}

// A TPU multiplies whole squares of its matrix unit. The compiler may swap a product's operands, but not a kernel's.
double padding_factor(const Chip& chip, const OpCost& cost) {
  constexpr double kRowsOfAPass = 8;
  const auto [rows, columns, depth] = cost.sides;
  if (!chip.is_tpu() || std::min({rows, columns, depth}) < 1) return 1;
  const auto growth = [](double size, double unit) { return std::ceil(size / unit) * unit / size; };
  const double side = chip.matrix_side;
  const double as_written = growth(rows, kRowsOfAPass) * growth(columns, side);
  const double swapped = growth(columns, kRowsOfAPass) * growth(rows, side);
  return growth(depth, side) * (cost.work == Work::kKernel ? as_written : std::min(as_written, swapped));
}

double computing_efficiency(const Chip& chip, Work work) {
  const double of_products = chip.is_timed() ? chip.product_efficiency : kUsualProductEfficiency;
  return work == Work::kKernel ? kKernelShare * of_products : of_products;
}

}  // namespace

PricedOp priced_on(const Rates& rates, const OpCost& cost) {
  PricedOp op{cost};
  const Chip* chip = rates.chip;
  op.peak_seconds =
      cost.runs * ratio(cost.flops, rates.flops * (chip != nullptr ? narrow_speed_up(*chip, cost.operand_type) : 1));
  op.compute_seconds = op.peak_seconds * (chip != nullptr ? passes_of(*chip, cost) : 1);
  op.memory_seconds = cost.runs * ratio(cost.bytes, rates.bytes);
  if (chip == nullptr) return op;
  if (cost.work == Work::kPrefetch) {
    op.seconds = cost.runs * cost.host_bytes / chip->host_link_bytes_per_second;
    return op;
  }
  const ExchangeSeconds exchange = exchange_seconds({chip, rates.device_count, rates.slice_count}, cost);
  op.network_seconds = cost.runs * exchange.on_network;
  op.link_seconds = cost.runs * exchange.on_links + op.network_seconds;
  op.seconds = op.link_seconds + cost.runs * (chip->is_tpu() ? kTpuLaunchSeconds : kGpuLaunchSeconds) +
               std::max(op.compute_seconds * padding_factor(*chip, cost) / computing_efficiency(*chip, cost.work),
                        op.memory_seconds / (cost.is_inside_tile ? kInsideTileEfficiency : kMemoryEfficiency));
  // No paired run is published. On a v4, products in f16 reach at most about half of the peak.
  if (chip->is_tpu() && cost.operand_type == "f16") op.seconds = std::max(op.seconds, 2 * op.compute_seconds);
  return op;
}

}  // namespace xla_doctor
