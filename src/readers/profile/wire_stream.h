#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "io/read_ahead.h"

namespace xla_doctor {

// Frames protobuf fields in a stream with 64-bit lengths. protozero's are 32-bit, so it gets only the small
// messages inside.
class WireStream {
 public:
  static constexpr uint64_t kLargestMessageBytes = uint64_t{256} << 20;

  struct Field {
    uint64_t number = 0;
    uint64_t value = 0;  // A varint's value, or the length of what follows.
    bool has_length = false;
  };

  explicit WireStream(Stream& source) : source_(source) {}

  uint64_t position() const { return consumed_ - chunk_.size(); }
  bool at_end() { return chunk_.empty() && !refill(); }

  // The next field of a message that ends at `end`. If it has a length, take() or skip() must follow.
  Field field(uint64_t end) {
    const uint64_t key = varint();
    Field field{.number = key >> 3};
    const uint64_t type = key & 7;
    if (type == 0 || type == 2) {
      field.value = varint();
      field.has_length = type == 2;
    } else if (type == 1 || type == 5) {
      skip(type == 1 ? 8 : 4);
    } else {
      fail("is damaged");
    }
    if (position() > end || (field.has_length && field.value > end - position())) fail("is damaged");
    return field;
  }

  // Valid until the next call.
  std::string_view take(uint64_t bytes) {
    if (bytes <= chunk_.size()) return take_from_chunk(bytes);
    if (bytes > kLargestMessageBytes) fail("has an entry of over 256 MiB");
    joined_.clear();
    while (joined_.size() < bytes) joined_ += take_from_chunk(std::min<uint64_t>(bytes - joined_.size(), available()));
    return joined_;
  }

  // As many whole fields of that number, each under 128 bytes, as come next and are at hand. Valid until the next call.
  std::string_view take_short_fields(uint8_t number, uint64_t end) {
    const std::string_view bytes = chunk_.substr(0, end - position());
    size_t size = 0;
    while (size + 1 < bytes.size() && bytes[size] == (number << 3 | 2)) {
      __builtin_prefetch(bytes.data() + std::min(size + kBytesFetchedAhead, bytes.size()));
      const size_t length = static_cast<uint8_t>(bytes[size + 1]);
      if (length >= 0x80 || size + 2 + length > bytes.size()) break;
      size += 2 + length;
    }
    return take_from_chunk(size);
  }

  void skip(uint64_t bytes) {
    while (bytes > 0) bytes -= take_from_chunk(std::min<uint64_t>(bytes, available())).size();
  }

  [[noreturn]] void fail(std::string_view problem) const { fail_at(position(), problem); }

  [[noreturn]] static void fail_at(uint64_t position, std::string_view problem) {
    throw InputError("the profile " + std::string(problem) + " at byte " + std::to_string(position) +
                     "; what came before was read");
  }

 private:
  // Another core read the chunk, so it is not in this one's cache.
  static constexpr size_t kBytesFetchedAhead = 2048;

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      available();
      const auto byte = static_cast<uint8_t>(chunk_.front());
      chunk_.remove_prefix(1);
      value |= static_cast<uint64_t>(byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    fail("is damaged");
  }

  size_t available() {
    if (at_end()) fail("is cut short");
    return chunk_.size();
  }

  bool refill() {
    chunk_ = source_.next();
    consumed_ += chunk_.size();
    return !chunk_.empty();
  }

  std::string_view take_from_chunk(size_t bytes) {
    __builtin_prefetch(chunk_.data() + std::min(kBytesFetchedAhead, chunk_.size()));
    const std::string_view taken(chunk_.data(), bytes);
    chunk_.remove_prefix(bytes);
    return taken;
  }

  ReadAhead source_;
  std::string_view chunk_;
  uint64_t consumed_ = 0;
  std::string joined_;
};

}  // namespace xla_doctor
