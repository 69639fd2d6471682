#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <kainjow/mustache.hpp>
#include <span>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "report/html/charts.h"
#include "report/html/page_template.h"
#include "report/layer_figures.h"
#include "report/phrases.h"
#include "report/report.h"
#include "report/step_report.h"
#include "report/watch_report.h"

namespace xla_doctor {
namespace {

using Data = kainjow::mustache::data;
using Fields = kainjow::mustache::object;

constexpr size_t kLargestPageBytes = 1'900'000;
constexpr size_t kLongestHtmlTextBytes = 1000;

// The template escapes it. An empty text is false there, which leaves its section out.
Data shown(std::string_view text) {
  return text.empty() ? Data(false) : Data(clipped(printable(text), kLongestHtmlTextBytes));
}
Data coordinate(double value) { return fmt::format("{:.1f}", value); }

template <typename Items, typename Describe>
Data list_of(const Items& items, Describe describe, size_t most = SIZE_MAX) {
  Data list(Data::type::list);
  for (const auto& item : std::span(items).first(std::min(most, items.size()))) list.push_back(Data(describe(item)));
  return list;
}

Data texts_of(const std::vector<std::string>& texts, size_t most) {
  return list_of(
      texts,
      [](const std::string& text) {
        return Fields{{"text", shown(text)}};
      },
      most);
}

Fields canvas_fields(const Canvas& canvas) {
  const auto box = [](const Canvas::Box& one) {
    return Fields{{"style", shown(one.style)},
                  {"x", coordinate(one.x)},
                  {"y", coordinate(one.y)},
                  {"w", coordinate(std::max(one.width, 0.0))},
                  {"h", coordinate(std::max(one.height, 0.0))},
                  {"tip", shown(one.tip)},
                  {"opacity", shown(one.opacity < 1 ? fmt::format("{:.2f}", one.opacity) : "")}};
  };
  const auto line = [](const Canvas::Line& one) {
    std::string points;
    for (const auto& [x, y] : one.points) points += fmt::format("{:.1f},{:.1f} ", x, y);
    return Fields{{"style", shown(one.style)}, {"points", points}};
  };
  const auto label = [](const Canvas::Label& one) {
    return Fields{
        {"style", shown(one.style)}, {"x", coordinate(one.x)}, {"y", coordinate(one.y)}, {"text", shown(one.text)}};
  };
  const auto key = [](const auto& one) { return Fields{{"style", shown(one.first)}, {"text", shown(one.second)}}; };
  // The grid goes under the bars, and every other line over them.
  std::vector<Canvas::Line> grid = canvas.lines;
  std::vector<Canvas::Line> lines = canvas.lines;
  std::erase_if(grid, [](const Canvas::Line& one) { return one.style != "grid"; });
  std::erase_if(lines, [](const Canvas::Line& one) { return one.style == "grid"; });
  return {{"caption", shown(canvas.title)},          {"width", coordinate(Canvas::kWidth)},
          {"height", coordinate(canvas.height)},     {"grid", list_of(grid, line)},
          {"boxes", list_of(canvas.boxes, box)},     {"lines", list_of(lines, line)},
          {"labels", list_of(canvas.labels, label)}, {"legend", list_of(canvas.legend, key)}};
}

Fields chart_fields(const Picture& picture) {
  return canvas_fields(std::visit([](const auto& one) { return draw(one); }, picture));
}

Data breakdown_of(const std::vector<BreakdownRow>& rows, size_t most) {
  const auto fields = [](const BreakdownRow& row) {
    return Fields{{"label", shown(row.label)},
                  {"amount", shown(row.amount)},
                  {"percent", coordinate(100 * std::clamp(row.share, 0.0, 1.0))},
                  {"remark", shown(row.remark)}};
  };
  return rows.empty() ? Data(false) : Data(Fields{{"parts", list_of(rows, fields, most)}});
}

Fields finding_fields(const Finding& finding, size_t most) {
  const auto quote = [](const Evidence& one) {
    return Fields{{"place", shown(place_of(one))}, {"text", shown(one.text)}};
  };
  const auto site = [](const Site& one) { return Fields{{"text", shown(place_of(one))}}; };
  const auto symptom = [](const Symptom& one) { return Fields{{"text", shown(symptom_phrase(one))}}; };
  const auto fix = [](const Fix& one) {
    return Fields{{"text", shown(one.text)}, {"gain", shown(gain_phrase(one))}, {"code", shown(one.code)}};
  };
  return {{"id", shown(finding.id)},
          {"severity", shown(name_of(finding.severity))},
          {"confidence", shown(finding.confidence == Confidence::kCertain ? "" : name_of(finding.confidence))},
          {"title", shown(finding.title)},
          {"hosts", shown(hosts_phrase(finding))},
          {"evidence", list_of(finding.evidence, quote, most)},
          {"sites", list_of(finding.sites, site, most)},
          {"breakdown", breakdown_of(finding.breakdown, most)},
          {"details", texts_of(finding.details, most)},
          {"explains", list_of(finding.explains, symptom, most)},
          {"fixes", list_of(finding.fixes, fix, most)},
          {"has_charts", !finding.pictures.empty()},
          {"charts", list_of(finding.pictures, chart_fields)}};
}

Data tables_of(std::vector<Table> tables, size_t most) {
  std::erase_if(tables, [](const Table& table) { return !table.is_shown(); });
  return list_of(
      tables,
      [&](const Table& table) {
        const Grid grid = grid_of(table);
        const auto row = [&](const std::vector<std::string>& line) {
          size_t column = 0;
          const auto cell = [&](const std::string& text) {
            return Fields{{"text", shown(text)}, {"is_number", static_cast<bool>(grid.is_numeric[column++])}};
          };
          return Fields{{"is_heading", &line == &grid.lines.front()}, {"cells", list_of(line, cell)}};
        };
        const size_t rows = std::min(grid.lines.size() - 1, 5 * most);
        const std::string part = rows < table.rows.size() ? fmt::format(" ({} of {})", rows, table.rows.size()) : "";
        return Fields{{"caption", shown(table.title + part)}, {"rows", list_of(grid.lines, row, rows + 1)}};
      },
      most);
}

Data step_of(const std::optional<StepAccount>& step, size_t most) {
  if (!step) return {false};
  return Fields{{"headline", shown(step_headline(*step))}, {"breakdown", breakdown_of(step_breakdown(*step), most)}};
}

std::vector<Table> with_top_ops(std::vector<Table> tables, const std::optional<StepAccount>& step) {
  if (step) tables.push_back(top_ops_table(*step));
  return tables;
}

Data notes_of(const std::vector<InputSummary>& inputs, size_t most) {
  std::vector<std::string> notes = input_notes(inputs);
  if (notes.size() > most)
    notes[most - 1] = fmt::format("{} more notes; --format json has them all", notes.size() - most + 1);
  return texts_of(notes, most);
}

Data inputs_phrase(const std::vector<InputSummary>& inputs) {
  std::vector<std::string> paths;
  for (const InputSummary& input : inputs) {
    if (input.kind != "digest") paths.emplace_back(last_part(place_of(Evidence{input.path}), '/'));
  }
  return shown(listed(paths, 3));
}

// Shows fewer of everything until the page is small enough to attach to an issue or a mail.
std::string render_page(const std::function<Fields(size_t most)>& fields) {
  kainjow::mustache::mustache page{std::string(before(kPageTemplate, "<!-- partials -->"))};
  for (size_t most = 64;; most /= 2) {
    Fields all = fields(most);
    for (const char* name : {"chart", "bars"}) {
      const std::string marker = fmt::format("<!-- {} -->\n", name);
      all[name] = kainjow::mustache::partial([=] { return std::string(between(kPageTemplate, marker, "<!--")); });
    }
    std::string html = page.render(Data(all));
    if (html.size() <= kLargestPageBytes || most == 1) return html;
  }
}

}  // namespace

std::string to_html(const Diagnosis& diagnosis) {
  const std::vector<JobSection> sections = job_sections(diagnosis);
  return render_page([&](size_t most) {
    size_t room = most;
    const auto cleared = [](const RuledOut& one) { return Fields{{"id", shown(one.id)}, {"text", shown(one.reason)}}; };
    const auto job = [&](const JobSection& section) {
      const std::span<const Finding> findings = section.findings.first(std::min(room, section.findings.size()));
      room -= findings.size();
      return Fields{{"heading", shown(section.heading)},
                    {"verdict", shown(section.verdict)},
                    {"findings", list_of(findings, [&](const Finding& one) { return finding_fields(one, most); })},
                    {"has_overview", &section == &sections.front() && !diagnosis.pictures.empty()},
                    {"has_cleared", !section.ruled_out.empty()},
                    {"cleared", list_of(section.ruled_out, cleared)}};
    };
    const Data jobs = list_of(sections, job, most);
    const size_t hidden = diagnosis.findings.size() - (most - room);
    return Fields{{"inputs", inputs_phrase(diagnosis.inputs)},
                  {"time", shown(watch_headline(diagnosis.watched))},
                  {"breakdown", breakdown_of(watch_breakdown(diagnosis.watched), most)},
                  {"watched", shown(watch_footnote(diagnosis.watched))},
                  {"jobs", jobs},
                  {"hidden", shown(hidden > 0 ? counted(static_cast<double>(hidden), "more finding") +
                                                    "; --format json has them all"
                                              : "")},
                  {"overview", list_of(diagnosis.pictures, chart_fields)},
                  {"step", step_of(diagnosis.step, most)},
                  {"tables", tables_of(with_top_ops(layer_tables(diagnosis.profiled), diagnosis.step), most)},
                  {"ignored", shown(listed(diagnosis.ignored, diagnosis.ignored.size()))},
                  {"next", texts_of(diagnosis.next_steps, most)},
                  {"notes", notes_of(diagnosis.inputs, most)}};
  });
}

std::string to_html(const Inspection& inspection) {
  return render_page([&](size_t most) {
    return Fields{{"inputs", inputs_phrase(inspection.inputs)},
                  {"tables", tables_of(inspection.tables, most)},
                  {"notes", notes_of(inspection.inputs, most)}};
  });
}

std::string to_html(const Summary& summary) {
  return render_page([&](size_t most) {
    Fields fields{{"summary", texts_of(summary.lines, most)}, {"tables", tables_of(summary.tables, most)}};
    if (const std::optional<Diagnosis>& diagnosis = summary.diagnosis) {
      fields["step"] = step_of(diagnosis->step, most);
      fields["tables"] = tables_of(with_top_ops(summary.tables, diagnosis->step), most);
      fields["jobs"] = Fields{
          {"findings", list_of(
                           diagnosis->findings, [&](const Finding& one) { return finding_fields(one, most); }, most)}};
    }
    if (!summary.candidates.empty())
      fields["jobs"] = Fields{{"has_overview", true}, {"overview", canvas_fields(draw(summary.candidates))}};
    if (!summary.command.empty()) fields["manual"] = printable(summary.command);
    if (!summary.documents.empty() && !summary.documents.front().second.empty())
      fields["manual"] = summary.documents.front().second;
    return fields;
  });
}

std::string to_html(const std::vector<Page>& pages) {
  if (pages.size() == 1) return render_page([&](size_t) { return Fields{{"manual", to_text(pages, {})}}; });
  Table table{"", "findings", {{"", "id"}, {"", "meaning"}}};
  for (const Page& page : pages) table.rows.push_back({std::string(page.id), std::string(page.summary())});
  return to_html(Summary{.tables = {table}});
}

}  // namespace xla_doctor
