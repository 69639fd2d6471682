#include <algorithm>
#include <charconv>
#include <future>
#include <limits>
#include <memory>
#include <protozero/pbf_reader.hpp>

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
    wait_for_delivery();
    delivery_ =
        std::async(is_large ? std::launch::async : std::launch::deferred, [this, built = std::move(builder)]() mutable {
          built->finish();
          sink_.on_plane(built->plane);
          built.reset();
        });
    if (failure) std::rethrow_exception(failure);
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
    Picoseconds start = 0;
    while (wire_.position() < end) {
      const WireStream::Field field = wire_.field(end);
      if (!field.has_length) {
        if (field.number == kTimestamp) start = rebased(static_cast<int64_t>(field.value));
        continue;
      }
      const std::string_view message = wire_.take(field.value);
      if (field.number == kEvents) builder.add_event(message, start);
      if (field.number == kLineName || (field.number == kDisplayName && !message.empty())) {
        builder.plane.tracks.back().name = message;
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
