#pragma once

#include <cstdint>
#include <cstring>

namespace xla_doctor {

// GCC's and Clang's portable vectors: SSE2 or NEON, which every x86-64 or arm64 has.
using ByteVector = uint8_t __attribute__((vector_size(16)));
using WordVector = uint64_t __attribute__((vector_size(16)));

inline ByteVector vector_at(const char* text) {
  ByteVector bytes;
  std::memcpy(&bytes, text, sizeof bytes);
  return bytes;
}

}  // namespace xla_doctor
