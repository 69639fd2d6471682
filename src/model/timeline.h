#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "model/mesh.h"

namespace xla_doctor {

using Picoseconds = int64_t;

// Readers clamp times and durations to this, eleven days, so that adding two cannot overflow.
inline constexpr Picoseconds kLongestTime = 1'000'000'000'000'000'000;

constexpr double to_seconds(Picoseconds time) { return static_cast<double>(time) * 1e-12; }

// What all the events of one op or function have in common.
struct EventKind {
  std::string name;
  std::string instruction;  // A TPU op's whole HLO text.
  std::string category;
  std::string source;   // "model.py:37"
  std::string op_path;  // "jit(step)/mlp/dot_general"
  std::string hlo_op;   // On GPU and CPU, the op that a kernel belongs to,
  std::string module;   // and its program.
  double flops = 0;
  double bytes = 0;  // In any memory.
  std::optional<double> hbm_bytes;
  std::optional<int64_t> device_ordinal;
  std::optional<int64_t> program_id;
  std::optional<DeviceGroup> group;  // Of a collective.
  bool has_device_duration = false;  // The events' durations are the device's own count.
  bool is_step = false;              // A step annotation.

  const std::string& op_name() const { return hlo_op.empty() ? name : hlo_op; }
};

struct TimelineEvent {
  Picoseconds start = 0;
  Picoseconds duration = 0;
  uint32_t kind = 0;
  uint32_t launch = 0;  // The low bits of the run id, or of a GPU launch's correlation id.

  Picoseconds end() const { return start + duration; }
};

// A thread, a GPU stream, or one of a TPU's lines.
struct Track {
  std::string name;
  std::deque<TimelineEvent> events;
};

struct MemorySample {
  Picoseconds time = 0;
  int64_t device = 0;
  double used_bytes = 0;
  double peak_bytes = 0;
  double capacity_bytes = 0;
};

// One device, or the host.
struct Plane {
  std::string name;
  std::string device_type;
  double peak_flops = 0;
  double peak_bytes_per_second = 0;
  double clock_share = 1;  // Of the clock at which the chip has its stated peak.
  std::vector<EventKind> kinds;
  std::deque<Track> tracks;  // A vector would copy every event as it grew.
  std::vector<MemorySample> memory;
};

// "TPU:0" for "/device:TPU:0". Empty for the host, a SparseCore and custom planes.
std::string device_name_of(std::string_view plane_name);

}  // namespace xla_doctor
