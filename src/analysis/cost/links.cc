#include "analysis/cost/links.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace xla_doctor {
namespace {

// Profiles of a v6e and a v5p show 49% and 54% of the rate. This is fitted to the steps of a v6e-8.
constexpr double kTpuLinkEfficiency = 0.6;
constexpr double kGpuLinkEfficiency = 0.82;   // An H100 has reached 370 of its 450 GB/s.
constexpr double kSlowestTpuLinkRate = 45e9;  // For a TPU whose own is unknown.
constexpr double kHopSeconds = 1e-6;
constexpr double kTpuHostNetworkRate = 25e9;
constexpr double kGpuNetworkRate = 50e9;  // A card of 400 Gb/s for each.

// Devices that links join.
double island_size(const Slice& slice) {
  return slice.chip->is_tpu() ? slice.devices / slice.slices : slice.devices_of_a_host();
}

// Islands are taken to be the mesh's outermost part, as hybrid meshes have them.
double islands_spanned(const Slice& slice, const DeviceGroup& group) {
  const double size = island_size(slice);
  if (group.members.empty()) return std::ceil(slice.devices / size);
  std::set<double> islands;
  for (const int64_t member : group.members) islands.insert(std::floor(static_cast<double>(member) / size));
  // Each member that is kept doubles the group.
  return std::min(std::exp2(static_cast<double>(islands.size() - 1)), std::ceil(slice.devices / size));
}

// A ring has two. Each further axis of the torus adds one, or two where it wraps round: in whole cubes, or at 16.
double links_in_use(const Slice& slice, double chips) {
  if (chips <= 2) return 1;
  if (slice.chip->axes == 2) return chips >= 256 ? 4 : chips >= 128 ? 3 : 2;
  if (island_size(slice) / slice.chip->devices < 64) return chips >= 16 ? 3 : 2;
  return chips >= 64 ? 6 : chips >= 16 ? 4 : 2;
}

double link_rate(const Slice& slice, double devices) {
  const Chip& chip = *slice.chip;
  const double rate = chip.link_bytes_per_second;
  if (!chip.is_tpu()) return kGpuLinkEfficiency * (rate > 0 ? rate : chip.host_link_bytes_per_second);
  return kTpuLinkEfficiency * (rate > 0 ? rate : kSlowestTpuLinkRate) * links_in_use(slice, devices / chip.devices) /
         chip.devices;
}

}  // namespace

ExchangeSeconds exchange_seconds(const Slice& slice, const OpCost& cost) {
  const double bytes = cost.exchanged_bytes;
  if (bytes == 0 || cost.group.size == 1) return {};
  const Chip& chip = *slice.chip;
  const double network_rate = chip.is_tpu() ? kTpuHostNetworkRate / slice.devices_of_a_host() : kGpuNetworkRate;
  const double islands = islands_spanned(slice, cost.group);
  if (cost.collective == "collective-permute")
    return islands > 1 ? ExchangeSeconds{0, bytes / network_rate}
                       : ExchangeSeconds{kHopSeconds + bytes / link_rate(slice, 2)};

  const double all = cost.group.size > 0 ? static_cast<double>(cost.group.size) : std::max(slice.devices, 2.0);
  const double near = std::max(1.0, all / islands);
  const double side = chip.is_tpu() ? std::pow(near, 1.0 / chip.axes) : 1;
  double on_links = 1 - 1 / near;  // Shares of the bytes.
  double on_network = (1 - 1 / islands) / near;
  if (cost.collective.ends_with("all-to-all")) {
    on_links *= std::max(1.0, side * chip.axes / 4);  // The mean way of a piece, in hops.
    on_network *= near;
  } else if (cost.collective == "all-reduce") {
    on_links += std::max(0.0, cost.kept_share - 1 / near);
    on_network += std::max(0.0, std::min(cost.kept_share, 1 / near) - 1 / all);
  }
  return {std::max(1, chip.axes) * side * kHopSeconds + on_links * bytes / link_rate(slice, near),
          on_network * bytes / network_rate};
}

}  // namespace xla_doctor
