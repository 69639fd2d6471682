#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <protozero/exception.hpp>
#include <protozero/varint.hpp>
#include <string_view>

namespace xla_doctor {

// Walks one protobuf message, and throws protozero's exceptions. For events, of which a profile has millions:
// protozero's reader branches on each byte of a number, and that took half of all the time.
class WireCursor {
 public:
  static constexpr size_t kPaddingBytes = sizeof(uint64_t);

  // Numbers are loaded a word at a time, so kPaddingBytes after the message must be readable.
  explicit WireCursor(std::string_view message) : at_(message.data()), end_(message.data() + message.size()) {}

  bool done() const { return at_ == end_; }
  size_t bytes_left() const { return static_cast<size_t>(end_ - at_); }

  [[gnu::always_inline]] bool take_key(uint8_t key) {
    if (static_cast<uint8_t>(*at_) != key || done()) return false;
    ++at_;
    return true;
  }

  [[gnu::always_inline]] uint64_t short_varint() {
    return !done() && static_cast<uint8_t>(*at_) < 0x80 ? static_cast<uint8_t>(*at_++) : varint();
  }

  [[gnu::always_inline]] uint64_t varint() {
    static_assert(std::endian::native == std::endian::little);
    uint64_t word = 0;
    std::memcpy(&word, at_, sizeof word);
    const uint64_t last_bytes = ~word & 0x8080808080808080;
    const size_t length = static_cast<size_t>(std::countr_zero(last_bytes)) / 8 + 1;
    if (last_bytes == 0 || length > bytes_left()) return bytewise_varint();
    at_ += length;
    word &= last_bytes ^ (last_bytes - 1);
    word = (word & 0x007F007F007F007F) | (word & 0x7F007F007F007F00) >> 1;
    word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2;
    return (word & 0x000000000FFFFFFF) | (word & 0x0FFFFFFF00000000) >> 4;
  }

  [[gnu::always_inline]] void skip_value_of(uint64_t key) {
    const uint64_t type = key & 7;
    if (type > 2 && type != 5) throw protozero::unknown_pbf_wire_type_exception();
    if (type == 0) return static_cast<void>(varint());
    take(type == 2 ? short_varint() : type == 1 ? 8 : 4);
  }

  [[gnu::always_inline]] std::string_view take(uint64_t bytes) {
    if (bytes > bytes_left()) throw protozero::end_of_buffer_exception();
    at_ += bytes;
    return {at_ - bytes, bytes};
  }

 private:
  [[gnu::always_inline]] uint64_t bytewise_varint() {
    const char* at = at_;  // A copy, or the cursor could not stay in registers.
    const uint64_t value = protozero::decode_varint(&at, end_);
    at_ = at;
    return value;
  }

  const char* at_;
  const char* end_;
};

}  // namespace xla_doctor
