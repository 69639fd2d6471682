#include "commands/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>

#include "base/text.h"
#include "base/units.h"
#include "report/terminal.h"

namespace xla_doctor {

void show_status(std::string_view text) {
  constexpr size_t kNarrowestScreen = 76;
  if (isatty(STDERR_FILENO) != 0) std::fputs(("\r\x1B[K" + clipped(printable(text), kNarrowestScreen)).c_str(), stderr);
}

ProgressLine::ProgressLine(uint64_t total_bytes) : total_bytes_(total_bytes) {
  if (isatty(STDERR_FILENO) != 0) painter_ = std::jthread([this](const std::stop_token& stop) { draw_until(stop); });
}

void ProgressLine::draw_until(const std::stop_token& stop) const {
  constexpr std::chrono::milliseconds kInterval(300);
  constexpr size_t kBarCells = 20;
  std::mutex mutex;
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex);
  bool drawn = false;
  while (!sleeper.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) {
    const auto read = static_cast<double>(bytes_read_);
    const auto total = static_cast<double>(total_bytes_);
    const std::string line = total > 0 && read <= total
                                 ? fmt::format("\r\x1B[Kreading {} {} of {}", bar(read / total, kBarCells),
                                               format_bytes(read), format_bytes(total))
                                 : fmt::format("\r\x1B[Kreading {}", format_bytes(read));
    std::fputs(line.c_str(), stderr);
    drawn = true;
  }
  if (drawn) std::fputs("\r\x1B[K", stderr);
}

}  // namespace xla_doctor
