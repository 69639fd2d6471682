#include <fmt/format.h>

#include <vector>

#include "base/text.h"
#include "report/phrases.h"
#include "report/report.h"
#include "report/step_report.h"
#include "report/watch_report.h"

namespace xla_doctor {
namespace {

// Besides markup, "@" would notify people and "#" link issues once this is pasted into one.
std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (contains("\\`*_[]<>|~&$!", {&c, 1})) escaped += '\\';
    escaped += c;
    if (c == '@' || c == '#') escaped += "&#8203;";
  }
  return escaped;
}

// The fence is longer than any run of backticks inside it, so nothing there can close it.
std::string fenced(std::string_view text, std::string_view indent) {
  std::string fence = "```";
  while (contains(text, fence)) fence += '`';
  return fmt::format("{0}{1}\n{0}{2}\n{0}{1}\n", indent, fence, printable(text));
}

std::string markdown_breakdown(const std::vector<BreakdownRow>& rows) {
  if (rows.empty()) return "";
  std::string out = "| Part | Amount | |\n|---|--:|---|\n";
  for (const BreakdownRow& row : rows)
    out += fmt::format("| {} | {} | {} |\n", markdown_text(row.label), row.amount, markdown_text(row.remark));
  return out + '\n';
}

std::string markdown_step(const std::optional<StepAccount>& step) {
  return step ? fmt::format("**Step:** {}\n\n{}", markdown_text(step_headline(*step)),
                            markdown_breakdown(step_breakdown(*step)))
              : "";
}

std::string markdown_finding(const Finding& finding) {
  std::string out =
      fmt::format("### {} `{}`: {}\n\n", name_of(finding.severity), finding.id, markdown_text(finding.title));
  if (finding.confidence != Confidence::kCertain) out += fmt::format("Confidence: {}\n\n", name_of(finding.confidence));
  for (const Evidence& evidence : finding.evidence) {
    out += fmt::format("From {}:\n{}\n", markdown_text(place_of(evidence)), fenced(evidence.text, ""));
  }
  out += markdown_breakdown(finding.breakdown);
  for (const Site& site : finding.sites) out += fmt::format("- **In your code:** {}\n", markdown_text(place_of(site)));
  if (const std::string hosts = hosts_phrase(finding); !hosts.empty()) {
    out += fmt::format("- **On:** {}\n", markdown_text(hosts));
  }
  for (const std::string& detail : finding.details) out += fmt::format("- **Note:** {}\n", markdown_text(detail));
  for (const Symptom& symptom : finding.explains)
    out += fmt::format("- **Explains:** {}\n", markdown_text(symptom_phrase(symptom)));
  for (const Fix& fix : finding.fixes) {
    out += fmt::format("- **Fix:** {}{}\n", markdown_text(fix.text), fix.gain ? " (*" + gain_phrase(fix) + "*)" : "");
    if (!fix.code.empty()) out += fenced(fix.code, "  ");
  }
  return out + '\n';
}

std::string markdown_notes(const std::vector<InputSummary>& inputs) {
  std::string out;
  for (const std::string& note : input_notes(inputs)) out += fmt::format("**Input:** {}\n\n", markdown_text(note));
  return out;
}

std::string markdown_table(const Table& table) {
  const Grid grid = grid_of(table);
  std::string out = fmt::format("### {}\n\n", markdown_text(table.title));
  for (const auto& line : grid.lines) {
    for (const std::string& cell : line) out += fmt::format("| {} ", markdown_text(cell));
    out += "|\n";
    if (&line != &grid.lines.front()) continue;
    for (const bool is_numeric : grid.is_numeric) out += is_numeric ? "|--:" : "|---";
    out += "|\n";
  }
  return out + '\n';
}

}  // namespace

std::string to_markdown(const Summary& summary) {
  std::string out;
  for (const Table& table : summary.tables) {
    if (table.is_shown()) out += markdown_table(table);
  }
  if (summary.diagnosis) {
    out += markdown_step(summary.diagnosis->step);
    for (const Finding& finding : summary.diagnosis->findings) out += markdown_finding(finding);
  }
  for (const std::string& line : summary.lines) out += fmt::format("- {}\n", markdown_text(line));
  // A list would take an indented block for its own, and a fence could be closed by the command.
  if (!summary.command.empty()) out += fmt::format("\nRun:\n\n    {}\n", printable(summary.command));
  return out;
}

std::string to_markdown(const Diagnosis& diagnosis) {
  std::string out = "## xla-doctor report\n\n";
  if (!diagnosis.watched.empty()) {
    out += fmt::format("**Time:** {}\n\n{}**Watched:** {}\n\n", markdown_text(watch_headline(diagnosis.watched)),
                       markdown_breakdown(watch_breakdown(diagnosis.watched)),
                       markdown_text(watch_footnote(diagnosis.watched)));
  }
  out += markdown_step(diagnosis.step);
  for (const JobSection& section : job_sections(diagnosis)) {
    if (!section.heading.empty()) out += fmt::format("## {}\n\n", markdown_text(section.heading));
    for (const Finding& finding : section.findings) out += markdown_finding(finding);
    if (!section.verdict.empty()) out += fmt::format("**Result:** {}\n\n", markdown_text(section.verdict));
    if (!section.ruled_out.empty())
      out += fmt::format("**Ruled out:** {}\n\n", markdown_text(ruled_out_phrase(section.ruled_out)));
  }
  if (!diagnosis.ignored.empty())
    out += fmt::format("**Ignored:** {}\n\n", listed(diagnosis.ignored, diagnosis.ignored.size()));
  for (const std::string& step : diagnosis.next_steps) out += fmt::format("**Next:** {}\n\n", markdown_text(step));
  return out + markdown_notes(diagnosis.inputs);
}

std::string to_markdown(const Inspection& inspection) {
  std::string out = "## xla-doctor figures\n\n";
  for (const Table& table : inspection.tables) {
    if (!table.rows.empty()) out += markdown_table(table);
  }
  return out + markdown_notes(inspection.inputs);
}

std::string to_markdown(const std::vector<Page>& pages) {
  if (pages.size() == 1) return std::string(pages.front().text);
  std::string out = "| Finding | Meaning |\n|---|---|\n";
  for (const Page& page : pages) out += fmt::format("| `{}` | {} |\n", page.id, page.summary());
  return out;
}

}  // namespace xla_doctor
