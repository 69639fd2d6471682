#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/text.h"
#include "report/phrases.h"
#include "report/report.h"
#include "report/sparklines.h"
#include "report/step_report.h"
#include "report/watch_report.h"

namespace xla_doctor {
namespace {

using Ink = Terminal::Ink;

constexpr size_t kMostFixes = 3;
constexpr size_t kMostQuotes = 3;
constexpr size_t kMostQuoteLines = 3;
constexpr size_t kMostInputNotes = 10;

void write_input_notes(const std::vector<InputSummary>& inputs, Terminal& out) {
  const std::vector<std::string> notes = input_notes(inputs);
  for (const std::string& note : std::span(notes).first(std::min(kMostInputNotes, notes.size())))
    out.paragraph("input: ", Ink::kYellow, note);
  if (notes.size() > kMostInputNotes)
    out.paragraph("input: ", Ink::kYellow,
                  fmt::format("{} more notes; --format json has them all", notes.size() - kMostInputNotes));
}

void write_breakdown(const std::vector<BreakdownRow>& rows, Terminal& out) {
  size_t label_width = 0;
  size_t amount_width = 10;
  for (const BreakdownRow& row : rows) {
    label_width = std::max(label_width, row.label.size());
    amount_width = std::max(amount_width, row.amount.size());
  }
  const size_t cells = out.width() >= 90 ? 24 : 10;
  for (const BreakdownRow& row : rows) {
    const std::string lead =
        fmt::format("   {:<{}}  {:>{}}  {}", row.label, label_width, row.amount, amount_width, bar(row.share, cells));
    out.paragraph(row.remark.empty() ? lead.substr(0, lead.find_last_not_of(' ') + 1) : lead + " ", Ink::kPlain,
                  row.remark, Ink::kDim);
  }
}

void write_fix(const Fix& fix, Terminal& out) {
  const std::string gain = gain_phrase(fix);
  out.paragraph("   fix: ", Ink::kGreen, gain.empty() ? fix.text : fmt::format("{} [{}]", fix.text, gain));
  if (fix.code.empty()) return;
  // Code is never wrapped, so a comment that would not fit beside it goes above it.
  constexpr std::string_view kIndent = "          ";
  const bool moves_comment = contains(fix.code, "  # ") && kIndent.size() + fix.code.size() > out.width();
  if (moves_comment) out.verbatim(kIndent, fmt::format("# {}", after(fix.code, "  # ")), Ink::kDim);
  out.verbatim(kIndent, moves_comment ? before(fix.code, "  # ") : fix.code, Ink::kDim);
}

void write_finding(const Finding& finding, Terminal& out) {
  const Ink ink = finding.severity == Severity::kError     ? Ink::kRed
                  : finding.severity == Severity::kWarning ? Ink::kYellow
                                                           : Ink::kBlue;
  const bool is_certain = finding.confidence == Confidence::kCertain;
  out.paragraph(fmt::format("{}[{}]: ", name_of(finding.severity), finding.id), ink,
                is_certain ? finding.title : fmt::format("{} ({})", finding.title, name_of(finding.confidence)),
                Ink::kBold, 3);
  for (const Evidence& evidence : std::span(finding.evidence).first(std::min(kMostQuotes, finding.evidence.size()))) {
    out.paragraph("  --> ", Ink::kBlue, place_of(evidence));
    out.quotation("   | ", evidence.text, kMostQuoteLines);
  }
  for (const Site& site : finding.sites) out.paragraph("   in your code: ", Ink::kBlue, place_of(site));
  if (const std::string hosts = hosts_phrase(finding); !hosts.empty()) out.paragraph("   on: ", Ink::kBlue, hosts);
  write_breakdown(finding.breakdown, out);
  write_sparklines(finding.pictures, out);
  for (const std::string& detail : finding.details) out.paragraph("   - ", Ink::kPlain, detail);
  for (const Symptom& symptom : finding.explains) out.paragraph("   explains: ", Ink::kBlue, symptom_phrase(symptom));
  for (const Fix& fix : std::span(finding.fixes).first(std::min(kMostFixes, finding.fixes.size()))) write_fix(fix, out);
  if (const size_t count = finding.fixes.size(); count > kMostFixes)
    out.paragraph("   ", Ink::kDim,
                  fmt::format("and {} more: --format markdown or json lists all {} fixes", count - kMostFixes, count),
                  Ink::kDim);
  out.blank_line();
}

void write_account(const std::optional<StepAccount>& step, Terminal& out) {
  if (!step) return;
  out.paragraph("", Ink::kPlain, step_headline(*step), Ink::kBold, 3);
  write_breakdown(step_breakdown(*step), out);
  out.blank_line();
}

// "[words](address)" becomes "words (address)".
std::string with_plain_links(std::string_view line) {
  std::string text(line);
  for (size_t end = 0; (end = text.find("](http", end)) != std::string::npos;) {
    text[end] = ' ';
    if (const size_t start = text.rfind('[', end); start != std::string::npos) text.erase(start, 1);
  }
  return text;
}

// Enough Markdown for the manual pages: headings, paragraphs, lists and code blocks, one to a line.
void write_page(const Page& page, Terminal& out) {
  bool in_code = false;
  for (const std::string_view line : split(trimmed(page.text), "\n")) {
    if (line.starts_with("```")) {
      in_code = !in_code;
    } else if (in_code) {
      out.verbatim("    ", line, Ink::kDim);
    } else if (line.starts_with('#')) {
      out.paragraph("", Ink::kPlain, after(line, " "), Ink::kBold);
    } else {
      out.paragraph(line.starts_with("- ") ? "- " : "", Ink::kPlain,
                    with_plain_links(line.starts_with("- ") ? line.substr(2) : line));
    }
  }
}

}  // namespace

std::string_view Page::summary() const { return between(text, "\n\n", "\n"); }

std::string to_text(const Summary& summary, TerminalStyle style) {
  Terminal out(style);
  for (const Table& table : summary.tables) {
    if (!table.is_shown()) continue;
    out.table(table);
    out.blank_line();
  }
  if (summary.diagnosis) {
    write_account(summary.diagnosis->step, out);
    for (const Finding& finding : summary.diagnosis->findings) write_finding(finding, out);
  }
  for (const std::string& line : summary.lines)
    out.paragraph("", Ink::kPlain, line, &line == &summary.lines.front() ? Ink::kBold : Ink::kPlain, 2);
  if (!summary.command.empty()) {
    out.blank_line();
    out.verbatim("  ", summary.command, Ink::kBold);
  }
  return out.take();
}

std::string to_text(const Diagnosis& diagnosis, TerminalStyle style) {
  Terminal out(style);
  if (!diagnosis.watched.empty()) {
    out.paragraph("", Ink::kPlain, watch_headline(diagnosis.watched), Ink::kBold, 3);
    write_breakdown(watch_breakdown(diagnosis.watched), out);
    out.blank_line();
  }
  write_account(diagnosis.step, out);
  const std::vector<JobSection> sections = job_sections(diagnosis);
  for (const JobSection& section : sections) {
    if (!section.heading.empty()) out.paragraph("== ", Ink::kBold, section.heading, Ink::kBold);
    for (const Finding& finding : section.findings) write_finding(finding, out);
    if (!section.verdict.empty() && std::ranges::any_of(diagnosis.inputs, &InputSummary::was_read))
      out.paragraph("", Ink::kPlain, section.verdict, Ink::kBold);
    if (section.ruled_out.empty()) continue;
    out.paragraph("ruled out: ", Ink::kBold, ruled_out_phrase(section.ruled_out), Ink::kPlain, 3);
    if (&section != &sections.back()) out.blank_line();
  }
  if (!diagnosis.ignored.empty())
    out.paragraph("ignored: ", Ink::kBold, listed(diagnosis.ignored, diagnosis.ignored.size()));
  for (const std::string& step : diagnosis.next_steps) out.paragraph("next: ", Ink::kBold, step);
  if (!diagnosis.watched.empty())
    out.paragraph("watched: ", Ink::kDim, watch_footnote(diagnosis.watched), Ink::kDim, 3);
  write_input_notes(diagnosis.inputs, out);
  if (!diagnosis.findings.empty())
    out.paragraph("more: ", Ink::kDim, "xla-doctor explain " + diagnosis.findings.front().id, Ink::kDim);
  return out.take();
}

std::string to_text(const Inspection& inspection, TerminalStyle style) {
  Terminal out(style);
  bool is_empty = true;
  for (const Table& table : inspection.tables) {
    if (table.rows.empty()) continue;
    if (!std::exchange(is_empty, false)) out.blank_line();
    out.table(table);
  }
  if (is_empty && std::ranges::any_of(inspection.inputs, &InputSummary::was_read)) {
    out.paragraph("", Ink::kPlain, "no figures were found in this input");
  }
  write_input_notes(inspection.inputs, out);
  return out.take();
}

std::string to_text(const std::vector<Page>& pages, TerminalStyle style) {
  Terminal out(style);
  if (pages.size() == 1) {
    write_page(pages.front(), out);
    return out.take();
  }
  for (const Page& page : pages) out.paragraph(fmt::format("{:<23}", page.id), Ink::kBold, page.summary());
  return out.take();
}

}  // namespace xla_doctor
