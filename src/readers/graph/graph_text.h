#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "readers/graph/graph_parser.h"

namespace xla_doctor {

// "hlo", "stablehlo", "lazy-ir", "saved-tensors" or "buffer-report" if the text starts as one; otherwise empty.
std::string_view detect_graph_text(std::string_view head);

// Hands the graphs in a text to a sink, one at a time, and is itself the stream of all the other lines, at their
// own line numbers. So a log that starts with a printed graph is read as both.
class GraphText final : public Stream {
 public:
  GraphText(Stream& content, GraphSink sink) : lines_(content), sink_(std::move(sink)) {}

  size_t read(char* buffer, size_t size) override;

 private:
  // What XLA_SAVE_TENSORS_FILE has around each graph.
  struct Record {
    struct Caller {
      std::string function;
      std::string file;
      int64_t line;
    };
    std::vector<Caller> stack;  // Innermost first.
    bool is_in_graph = false;
    bool is_rerun = false;
  };

  bool take_line(std::string_view line, const std::optional<SplitInstruction>& instruction);
  bool take_record_line(std::string_view line);
  void end_graph();
  void refuse(const std::exception& error);

  SplitLines lines_;
  GraphSink sink_;
  std::unique_ptr<GraphParser> parser_;
  std::optional<Record> record_;
  std::unordered_set<uint64_t> seen_roots_;
  uint32_t line_ = 0;
  uint32_t graph_line_ = 0;
  bool is_refused_ = false;
  uint32_t passed_lines_ = 0;
  std::string other_line_;
};

// The graph of a file that holds one, called `name` in the InputError that any gap in it throws.
Graph read_whole_graph(Stream& content, std::string_view name);

}  // namespace xla_doctor
