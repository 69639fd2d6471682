#pragma once

#include <array>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/timeline.h"
#include "readers/profile/event_runs.h"
#include "readers/profile/stats.h"

namespace xla_doctor {

// Builds a Plane from an XPlane's messages. Names follow the events in the file, so events wait with their
// metadata ids, and with their stats undecoded, until finish().
class PlaneBuilder {
 public:
  Plane plane;
  bool wants_device_durations = false;

  void begin_track() {
    plane.tracks.emplace_back();
    stats_.emplace_back();
  }
  void add_events(DecodedRun run);
  void add_event_metadata(std::string_view entry);
  void add_stat_metadata(std::string_view entry);
  void add_plane_stat(std::string_view message) { plane_stats_.emplace_back(message); }
  void finish();

 private:
  struct StatName {
    Stat stat;
    std::string name;
  };

  uint32_t kind_for_id(int64_t id);
  uint32_t kind_for_rare_id(int64_t id);
  void resolve_metadata(std::string_view message, EventKind& kind) const;
  void resolve_event(std::string_view message, TimelineEvent& event);
  bool is_plainly_unused(std::string_view stat) const;
  std::pair<Stat, StatValue> decode_stat(std::string_view message) const;

  std::vector<uint32_t> kind_by_small_id_;  // One more than the index; ids are nearly always small.
  std::unordered_map<int64_t, uint32_t> kind_by_id_;
  std::vector<std::pair<uint32_t, std::string>> metadata_;
  std::unordered_map<int64_t, StatName> stat_names_;
  std::array<Stat, 1024> stat_by_small_id_{};
  std::vector<std::string> plane_stats_;
  std::deque<std::deque<std::string>> stats_;  // For each track, blocks of its events' messages.
  KindTable variants_;
  std::string identity_;
};

}  // namespace xla_doctor
