#include "commands/output.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "base/scanner.h"
#include "base/secrets.h"
#include "base/text.h"

namespace xla_doctor {
namespace {

std::string_view environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

ExitStatus status_of(const std::vector<InputSummary>& inputs) {
  if (std::ranges::none_of(inputs, &InputSummary::was_read)) return kUnusable;
  return std::ranges::any_of(inputs, &InputSummary::hides_evidence) ? kAlarm : kAllClear;
}

ExitStatus status_of(const Diagnosis& diagnosis) {
  return std::max(status_of(diagnosis.inputs), diagnosis.is_all_clear() ? kAllClear : kAlarm);
}

TerminalStyle standard_output_style() { return terminal_style(STDOUT_FILENO); }

TerminalStyle terminal_style(int descriptor) {
  constexpr int64_t kNarrowest = 40;
  constexpr int64_t kWidest = 120;  // Longer lines are hard to read, however wide the window.
  TerminalStyle style;
  winsize window{};
  const bool is_terminal = ioctl(descriptor, TIOCGWINSZ, &window) == 0;
  if (const int64_t columns = leading_integer(environment_value("COLUMNS")).value_or(window.ws_col); columns > 0) {
    style.width = static_cast<size_t>(std::clamp(columns, kNarrowest, kWidest));
  }
  style.colour = is_terminal && environment_value("NO_COLOR").empty() && environment_value("TERM") != "dumb";
  return style;
}

std::string pasteable(std::vector<std::string> command) {
  for (std::string& word : command) word = shell_quoted(word);
  return mask_secrets(fmt::format("{}", fmt::join(command, " ")));
}

void write_standard_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write the report");
  }
}

}  // namespace xla_doctor
