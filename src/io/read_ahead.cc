#include "io/read_ahead.h"

#include <algorithm>

namespace xla_doctor {

ReadAhead::ReadAhead(Stream& source) : chunks_([this, &source](Chunk& chunk) { return fill(source, chunk); }) {}

bool ReadAhead::fill(Stream& source, Chunk& chunk) {
  constexpr size_t kLargestChunkBytes = size_t{1} << 20;
  chunk.storage.resize(chunk_bytes_);
  chunk_bytes_ = std::min(4 * chunk_bytes_, kLargestChunkBytes);
  for (chunk.size = 0; chunk.size < chunk.storage.size();) {
    const size_t got = source.read(chunk.storage.data() + chunk.size, chunk.storage.size() - chunk.size);
    if (got == 0) return false;
    chunk.size += got;
  }
  return true;
}

std::string_view ReadAhead::next() {
  while (const Chunk* chunk = chunks_.next()) {
    if (chunk->size > 0) return {chunk->storage.data(), chunk->size};
  }
  return {};
}

}  // namespace xla_doctor
