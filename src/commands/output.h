#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/report.h"

namespace xla_doctor {

// kEvery is the first four, with a NUL between each two, so that the Python API has to run a script only once.
enum class Format : uint8_t { kText, kJson, kMarkdown, kHtml, kDigest, kPprof, kEvery };

enum ExitStatus : uint8_t { kAllClear = 0, kAlarm = 1, kUnusable = 2 };

// Of a command that gives no verdict: what it could not read is still a warning.
ExitStatus status_of(const std::vector<InputSummary>& inputs);
ExitStatus status_of(const Diagnosis& diagnosis);

// Colour only on a terminal and without NO_COLOR; the width from COLUMNS, or else the terminal.
TerminalStyle terminal_style(int descriptor);
TerminalStyle standard_output_style();

// For the user to paste into a shell.
std::string pasteable(std::vector<std::string> command);

void write_standard_output(std::string_view text);

template <typename Report>
void print_report(const Report& report, Format format) {
  if (format == Format::kEvery)
    return write_standard_output(to_text(report, standard_output_style()) + '\0' + to_json(report) + '\0' +
                                 to_markdown(report) + '\0' + to_html(report));
  write_standard_output(format == Format::kJson       ? to_json(report)
                        : format == Format::kMarkdown ? to_markdown(report)
                        : format == Format::kHtml     ? to_html(report)
                                                      : to_text(report, standard_output_style()));
}

}  // namespace xla_doctor
