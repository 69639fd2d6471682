#include <algorithm>
#include <charconv>
#include <deque>
#include <future>
#include <limits>
#include <memory>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "base/text.h"
#include "readers/profile/plane_builder.h"
#include "readers/profile/profile_reader.h"
#include "readers/profile/wire_stream.h"

namespace xla_doctor {
namespace {

// Field numbers of xplane.proto.
enum SpaceField : uint8_t { kPlanes = 1, kHostNames = 4 };
enum PlaneField : uint8_t { kPlaneName = 2, kLines = 3, kEventMetadata = 4, kStatMetadata = 5, kPlaneStats = 6 };
enum LineField : uint8_t { kLineName = 2, kTimestamp = 3, kEvents = 4, kDisplayName = 11 };

constexpr std::string_view kProgramsPlane = "/host:metadata";

// Gathers a line's events into runs, which are decoded on other threads and reach the builder in order.
class LineEvents {
 public:
  static constexpr size_t kRunBytes = size_t{448} << 10;
  static constexpr size_t kPieceBytes = size_t{32} << 10;

  LineEvents(PlaneBuilder& builder, EventRun blank) : builder_(builder), run_(std::move(blank)) {}

  void set_track_start(Picoseconds start) { run_.track_start = start; }

  void add_fields(std::string_view fields, uint64_t end_position) {
    run_.fields += fields;
    note_end(end_position);
  }

  void add_message(std::string_view message, uint64_t end_position) {
    protozero::pbf_writer(run_.fields).add_bytes(kEvents, message.data(), message.size());
    note_end(end_position);
  }

  void flush() {
    if (!run_.fields.empty()) decoding_.push_back(std::async(std::launch::deferred, decode_run, take_run()));
    while (!decoding_.empty()) deliver_oldest();
  }

 private:
  void note_end(uint64_t position) {
    constexpr size_t kMostRunsAtOnce = 3;
    run_.end_position = position;
    if (run_.fields.size() < kRunBytes) return;
    decoding_.push_back(std::async(std::launch::async, decode_run, take_run()));
    run_.fields.reserve(kRunBytes + 2 * kPieceBytes);
    if (decoding_.size() == kMostRunsAtOnce) deliver_oldest();
  }

  EventRun take_run() {
    std::string fields = std::exchange(run_.fields, {});
    EventRun taken = run_;
    taken.fields = std::move(fields);
    return taken;
  }

  void deliver_oldest() {
    DecodedRun decoded = decoding_.front().get();
    decoding_.pop_front();
    const std::optional<uint64_t> damage_position = decoded.damage_position;
    builder_.add_events(std::move(decoded));
    if (!damage_position) return;
    decoding_.clear();
    run_.fields.clear();
    WireStream::fail_at(*damage_position, "is damaged");
  }

  PlaneBuilder& builder_;
  EventRun run_;
  std::deque<std::future<DecodedRun>> decoding_;
};

class XPlaneReader {
 public:
  XPlaneReader(Stream& content, const ProfileSink& sink) : wire_(content), sink_(sink) {}

  void read() {
    try {
      read_space();
    } catch (...) {
      wait_for_delivery();
      throw;
    }
    wait_for_delivery();
  }

  [[noreturn]] void fail() const { wire_.fail("is damaged"); }

 private:
  void read_space() {
    while (!wire_.at_end()) {
      const WireStream::Field field = wire_.field(std::numeric_limits<uint64_t>::max());
      if (!field.has_length) continue;
      if (field.number == kPlanes) {
        read_and_deliver_plane(wire_.position() + field.value);
      } else if (field.number == kHostNames) {
        wait_for_delivery();
        sink_.on_host_name(wire_.take(field.value));
      } else {
        wire_.skip(field.value);
      }
    }
  }

  // A large plane is reduced while the next one is read.
  void read_and_deliver_plane(uint64_t end) {
    constexpr uint64_t kBytesWorthAThread = uint64_t{1} << 20;
    const bool is_large = end - wire_.position() > kBytesWorthAThread;
    auto builder = std::make_unique<PlaneBuilder>();
    builder->wants_device_durations = sink_.wants_device_durations;
    std::exception_ptr failure;
    try {
      read_plane(end, *builder);
    } catch (...) {
      failure = std::current_exception();
    }
    if (!builder->plane.tracks.empty()) deliver(std::move(builder), is_large);
    if (failure) std::rethrow_exception(failure);
  }

  void deliver(std::unique_ptr<PlaneBuilder> builder, bool is_large) {
    wait_for_delivery();
    delivery_ =
        std::async(is_large ? std::launch::async : std::launch::deferred, [this, built = std::move(builder)]() mutable {
          built->finish();
          sink_.on_plane(built->plane);
          built.reset();
        });
  }

  void wait_for_delivery() {
    if (delivery_.valid()) delivery_.get();
  }

  void read_plane(uint64_t end, PlaneBuilder& builder) {
    while (wire_.position() < end) {
      const WireStream::Field field = wire_.field(end);
      if (!field.has_length) continue;
      if (field.number == kLines) {
        read_line(wire_.position() + field.value, builder);
        continue;
      }
      const std::string_view message = wire_.take(field.value);
      const bool has_programs = sink_.on_program && builder.plane.name == kProgramsPlane;
      if (field.number == kEventMetadata) has_programs ? deliver_program(message) : builder.add_event_metadata(message);
      if (field.number == kStatMetadata) builder.add_stat_metadata(message);
      if (field.number == kPlaneStats) builder.add_plane_stat(message);
      if (field.number == kPlaneName && builder.plane.name.empty()) {
        builder.plane.name = message;
        const bool is_wanted = !device_name_of(message).empty() || message.starts_with("/host:CPU") ||
                               (sink_.on_program && message == kProgramsPlane);
        if (!is_wanted) wire_.skip(end - wire_.position());
      }
    }
  }

  // The entry's value is an XEventMetadata, one of whose stats has the program as its bytes.
  void deliver_program(std::string_view entry) {
    wait_for_delivery();
    constexpr protozero::pbf_tag_type kValue = 2;
    constexpr protozero::pbf_tag_type kStats = 5;
    constexpr protozero::pbf_tag_type kBytesValue = 6;
    constexpr auto kMessage = protozero::pbf_wire_type::length_delimited;
    for (protozero::pbf_reader pair(entry.data(), entry.size()); pair.next(kValue, kMessage);) {
      protozero::pbf_reader metadata = pair.get_message();
      // Its name is "jit_step(18)".
      protozero::pbf_reader name = metadata;
      const std::string label = name.next(kValue, kMessage) ? name.get_string() : "";
      const std::string_view digits = last_part(label, '(');
      uint64_t id = 0;
      std::from_chars(digits.data(), digits.data() + digits.size(), id);
      while (metadata.next(kStats, kMessage)) {
        for (protozero::pbf_reader stat = metadata.get_message(); stat.next(kBytesValue, kMessage);) {
          const protozero::data_view bytes = stat.get_view();
          sink_.on_program(static_cast<int64_t>(id), {bytes.data(), bytes.size()});
        }
      }
    }
  }

  void read_line(uint64_t end, PlaneBuilder& builder) {
    if (builder.plane.name.empty()) return wire_.skip(end - wire_.position());
    builder.begin_track();
    const std::string& plane = builder.plane.name;
    // A TPU's ops have all they need in their metadata.
    LineEvents events(builder, {.needs_stats = sink_.wants_device_durations || !plane.starts_with("/device:TPU"),
                                .is_on_host = plane.starts_with("/host")});
    try {
      read_line_fields(end, events, builder.plane.tracks.back().name);
    } catch (const InputError&) {
      events.flush();
      throw;
    }
    events.flush();
  }

  void read_line_fields(uint64_t end, LineEvents& events, std::string& name) {
    while (wire_.position() < end) {
      const uint64_t piece_end = std::min(end, wire_.position() + LineEvents::kPieceBytes);
      if (const std::string_view fields = wire_.take_short_fields(kEvents, piece_end); !fields.empty()) {
        events.add_fields(fields, wire_.position());
        continue;
      }
      const WireStream::Field field = wire_.field(end);
      const std::string_view message = field.has_length ? wire_.take(field.value) : "";
      if (field.has_length && field.number == kEvents) {
        events.add_message(message, wire_.position());
        continue;
      }
      events.flush();
      if (!field.has_length) {
        if (field.number == kTimestamp) events.set_track_start(rebased(static_cast<int64_t>(field.value)));
      } else if (field.number == kLineName || (field.number == kDisplayName && !message.empty())) {
        name = message;
      }
    }
  }

  // Picoseconds since the epoch overflow, so such times are counted from the first of them.
  Picoseconds rebased(int64_t nanoseconds) {
    constexpr int64_t kLongestNanoseconds = kLongestTime / 1000;
    if (nanoseconds > kLongestNanoseconds) {
      if (epoch_base_ == 0) epoch_base_ = nanoseconds;
      nanoseconds -= epoch_base_;
    }
    return std::clamp(nanoseconds, -kLongestNanoseconds, kLongestNanoseconds) * 1000;
  }

  WireStream wire_;
  const ProfileSink& sink_;
  int64_t epoch_base_ = 0;
  std::future<void> delivery_;
};

}  // namespace

void read_xplane(Stream& content, const ProfileSink& sink) {
  XPlaneReader reader(content, sink);
  try {
    reader.read();
  } catch (const protozero::exception&) {
    reader.fail();
  }
}

}  // namespace xla_doctor
