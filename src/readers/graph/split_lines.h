#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/work_ahead.h"
#include "io/long_lines.h"
#include "readers/graph/hlo_line.h"

namespace xla_doctor {

// A line of HLO, cut up as far as it can be without knowing the lines before it.
struct SplitInstruction {
  InstructionHead head;
  bool is_root = false;
  size_t operand_count = 0;
  const std::string_view* operands = nullptr;
  std::string_view attributes;
  uint64_t attributes_hash = 0;
};

struct SplitLine {
  std::string_view text;  // As it was written.
  std::optional<SplitInstruction> instruction;
};

// The lines of a graph. Cutting them up is half of parsing, and is done on another thread.
class SplitLines {
 public:
  explicit SplitLines(Stream& source);

  // Valid until the next call; null at the end.
  const SplitLine* next();

 private:
  struct Batch {
    std::string text;
    std::vector<std::string_view> operands;
    std::vector<SplitLine> lines;
  };

  bool fill(Batch& batch);
  static void split(Batch& batch, std::span<const size_t> line_ends);

  LongLines source_;
  std::span<const SplitLine> left_;
  WorkAhead<Batch> batches_;
};

}  // namespace xla_doctor
