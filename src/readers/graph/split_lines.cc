#include "readers/graph/split_lines.h"

#include "base/hash.h"

namespace xla_doctor {

SplitLines::SplitLines(Stream& source) : source_(source), batches_([this](Batch& batch) { return fill(batch); }) {}

const SplitLine* SplitLines::next() {
  while (left_.empty()) {
    const Batch* batch = batches_.next();
    if (batch == nullptr) return nullptr;
    left_ = batch->lines;
  }
  // Another core wrote them, so they are not in this one's cache.
  if (constexpr size_t kLinesFetchedAhead = 8; left_.size() > 2 * kLinesFetchedAhead) {
    __builtin_prefetch(&left_[2 * kLinesFetchedAhead]);
    __builtin_prefetch(left_[kLinesFetchedAhead].text.data());
  }
  const SplitLine* line = left_.data();
  left_ = left_.subspan(1);
  return line;
}

bool SplitLines::fill(Batch& batch) {
  constexpr size_t kBatchBytes = size_t{1} << 20;
  constexpr size_t kMostBatchLines = 1 << 13;
  batch.text.clear();
  std::vector<size_t> line_ends;
  std::optional<std::string_view> line;
  try {
    while (batch.text.size() < kBatchBytes && line_ends.size() < kMostBatchLines && (line = source_.next())) {
      batch.text += *line;
      line_ends.push_back(batch.text.size());
    }
  } catch (...) {
    split(batch, line_ends);
    throw;
  }
  split(batch, line_ends);
  return line.has_value();
}

void SplitLines::split(Batch& batch, std::span<const size_t> line_ends) {
  batch.operands.clear();
  batch.lines.resize(line_ends.size());
  for (size_t index = 0, start = 0; index < line_ends.size(); start = line_ends[index++]) {
    SplitLine& line = batch.lines[index];
    line.text = {batch.text.data() + start, line_ends[index] - start};
    line.instruction.reset();
    Scanner text(trimmed(line.text));
    const bool is_root = text.take("ROOT ");
    const std::optional<InstructionHead> head = parse_instruction_head(text.rest());
    if (!head) continue;
    const size_t first = batch.operands.size();
    // A constant's bracket holds its value, which can be megabytes.
    const std::string_view attributes =
        is_one_of(head->opcode, {"parameter", "constant"})
            ? after(head->rest, ")")
            : for_each_item(head->rest, [&](std::string_view item) { batch.operands.push_back(item); });
    line.instruction = {*head, is_root, batch.operands.size() - first, nullptr, attributes, hash_text(attributes)};
  }
  // Only now have they stopped moving.
  const std::string_view* operands = batch.operands.data();
  for (SplitLine& line : batch.lines) {
    if (!line.instruction) continue;
    line.instruction->operands = operands;
    operands += line.instruction->operand_count;
  }
}

}  // namespace xla_doctor
