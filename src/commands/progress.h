#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <string_view>
#include <thread>

namespace xla_doctor {

// In place of the last, if standard error is a terminal.
void show_status(std::string_view text);

// While it lives, shows how much has been read, if standard error is a terminal and reading takes a while.
class ProgressLine {
 public:
  explicit ProgressLine(uint64_t total_bytes);

  std::atomic<uint64_t>& bytes_read() { return bytes_read_; }

 private:
  void draw_until(const std::stop_token& stop) const;

  uint64_t total_bytes_;
  std::atomic<uint64_t> bytes_read_ = 0;
  std::jthread painter_;
};

}  // namespace xla_doctor
