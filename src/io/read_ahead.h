#pragma once

#include <string>

#include "base/work_ahead.h"
#include "io/stream.h"

namespace xla_doctor {

// Reads the next chunk, and so unpacks it, on another thread while the caller parses this one.
class ReadAhead {
 public:
  explicit ReadAhead(Stream& source);

  // Valid until the next call; empty at the end. A failure is thrown after the bytes before it.
  std::string_view next();

 private:
  struct Chunk {
    std::string storage;
    size_t size = 0;
  };

  bool fill(Stream& source, Chunk& chunk);

  size_t chunk_bytes_ = size_t{32} << 10;  // Small at first, since a folder can hold thousands of small files.
  WorkAhead<Chunk> chunks_;
};

}  // namespace xla_doctor
