#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace xla_doctor {

// Rates are per chip and memory is per device, the unit that a program is compiled for. docs/chips.md
// gives the sources.
struct Chip {
  std::string_view name;
  std::string_view kind;         // JAX's device_kind.
  std::string_view other_names;  // Of a TPU: in lower case, without "TPU" and spaces, between spaces.
  std::string_view sold_as;      // Where Google Cloud's name is not `name`.
  int cores = 1;
  int devices = 1;
  double hbm_bytes = 0;
  double usable_hbm_bytes = 0;  // The capacity that out-of-memory reports print; 0 where none was seen.
  double bf16_flops = 0;
  double int8_ops = 0;   // 0 where the chip has no such rate.
  double fp8_flops = 0;  // Likewise.
  double hbm_bytes_per_second = 0;
  double link_bytes_per_second = 0;          // One way: of a TPU's link, or of all of a GPU's. 0 if unknown.
  double host_link_bytes_per_second = 16e9;  // One way.
  int matrix_side = 128;                     // Of a TPU's matrix unit.
  // The share of the peak that large products reach, fitted to its published steps. 0 where it has none.
  double product_efficiency = 0;
  int axes = 0;  // Of a TPU's topology.
  int chips_of_a_host = 8;
  int most_chips_on_one_host = 0;  // Where a small slice has a larger host.
  double host_bytes = 0;           // For each chip; 0 where machines vary.
  std::string_view compute_capability;
  double fewest_sold = 2;    // Devices in a slice of more than one. Larger ones double, up to the next.
  double most_sold = 16384;  // 0 where the sizes are not known.
  std::array<int, 2> unsold{};

  bool is_tpu() const { return axes > 0; }
  bool is_timed() const { return product_efficiency > 0; }
};

std::span<const Chip> all_chips();

// From JAX's device_kind or a profile's device type: "TPU v5 lite", "NVIDIA H100 80GB HBM3".
const Chip* chip_of_device_kind(std::string_view kind);

// On which a graph is priced if nothing says what it is for.
inline const Chip& reference_chip() { return *chip_of_device_kind("v6e"); }

// Some devices of one chip.
struct Slice {
  const Chip* chip = nullptr;
  double devices = 1;  // Of all its slices together.
  double slices = 1;
  std::string named_topology;  // If one was named.

  double usable_bytes() const;
  double peak_flops() const { return chip->bf16_flops * devices / chip->devices; }
  double devices_of_a_host() const;
  bool spans_hosts() const { return devices > devices_of_a_host(); }
  double host_bytes() const { return chip->host_bytes * devices_of_a_host() / chip->devices; }
  bool holds_on_host(double bytes) const { return host_bytes() == 0 || bytes <= host_bytes(); }
  std::string topology() const;  // Of one slice's chips, as "2x2x4"; empty for GPUs.
  std::string name() const;
  std::string sold_as() const;               // The name by which Google Cloud takes an order for it.
  std::optional<Slice> next_larger() const;  // Of those that are sold.
};

// "v3" is one device. In "v3-8" the number counts cores, which on a v5e, a v6e or a GPU are chips. "v6e-4x4"
// is a topology of chips, and "2xv5e-256" two slices.
std::optional<Slice> parse_slice(std::string_view name);

// The one TPU whose usable memory is `capacity_bytes`, if only one fits.
const Chip* tpu_with_capacity(double capacity_bytes);

}  // namespace xla_doctor
