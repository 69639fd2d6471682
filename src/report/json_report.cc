#include <algorithm>
#include <array>
#include <vector>

#include "base/overloaded.h"
#include "report/json_writer.h"
#include "report/phrases.h"
#include "report/report.h"
#include "report/search_report.h"
#include "report/step_report.h"
#include "report/watch_report.h"

namespace xla_doctor {
namespace {

void json_inputs(JsonWriter& json, const std::vector<InputSummary>& inputs) {
  json.objects("inputs", inputs, [&](const InputSummary& input) {
    json.text("path", input.path);
    json.text("kind", input.kind);
    json.number("bytes", static_cast<double>(input.bytes));
    std::vector<std::string> notes(input.notes.size());
    std::ranges::transform(input.notes, notes.begin(), &Note::text);
    json.texts("notes", notes);
  });
}

void json_evidence(JsonWriter& json, const std::vector<Evidence>& all) {
  json.objects("evidence", all, [&](const Evidence& evidence) {
    json.text("path", evidence.path);
    if (evidence.line > 0) json.number("line", static_cast<double>(evidence.line));
    json.number("at_seconds", evidence.at_seconds);
    json.text("text", evidence.text);
  });
}

void json_fix(JsonWriter& json, const Fix& fix) {
  static constexpr std::array<std::string_view, 3> kBases = {"measured", "estimate", "at_most"};
  json.text("kind", name_of(fix.kind()));
  json.text("text", fix.outlook == Outlook::kUnknown ? fix.text : fix.text + " (" + outlook_phrase(fix.outlook) + ")");
  json.text("code", fix.code);
  if (fix.is_automatic) json.boolean("automatic", true);
  if (!fix.gain) return;
  json.object("gain", [&json, gain = *fix.gain] {
    json.number(gain.unit == Gain::Unit::kBytes ? "bytes" : "seconds", gain.amount);
    json.text("basis", kBases.at(static_cast<size_t>(gain.basis)));
    if (gain.is_per_step) json.boolean("per_step", true);
  });
}

template <typename Value>
void json_value(JsonWriter& json, std::string_view key, const Value& value) {
  std::visit(Overloaded{[&](double number) { json.number(key, number); },
                        [&](const std::string& text) { json.text(key, text); }, [](std::monostate) {}},
             value);
}

void json_finding(JsonWriter& json, const Finding& finding, const std::string& job) {
  json.text("id", finding.id);
  json.text("job", job);
  json.text("severity", name_of(finding.severity));
  json.text("confidence", name_of(finding.confidence));
  json.text("title", finding.title);
  json.texts("hosts", finding.hosts);
  json.object("impact", [&] {
    json.boolean("fatal", finding.fatal);
    json.number("time_share", finding.time_share);
    json.number("bytes", finding.bytes);
  });
  json.object("facts", [&] {
    for (const Finding::Fact& fact : finding.facts) json_value(json, fact.first, fact.second);
  });
  json.texts("details", finding.details);
  json_evidence(json, finding.evidence);
  json.objects("sites", finding.sites, [&](const Site& site) {
    json.text("file", site.file);
    json.number("line", static_cast<double>(site.line));
    json.text("function", site.function);
  });
  json.objects("explains", finding.explains, [&](const Symptom& symptom) {
    json.text("id", symptom.id);
    json_evidence(json, symptom.evidence);
  });
  json.objects("fixes", finding.fixes, [&](const Fix& fix) { json_fix(json, fix); });
}

}  // namespace

void write_table(JsonWriter& json, const Table& table) {
  json.objects(table.key, table.rows, [&](const std::vector<Cell>& row) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (const auto* text = std::get_if<std::string>(&row[i].value);
          text != nullptr && table.columns[i].unit == Column::Unit::kWords) {
        const std::vector<std::string_view> words = split(*text, " ");
        json.texts(table.columns[i].key, std::vector<std::string>(words.begin(), words.end()));
      } else if (!table.columns[i].key.empty()) {
        json_value(json, table.columns[i].key, row[i].value);
      }
    }
  });
}

std::string to_json(const Summary& summary) {
  JsonWriter json;
  for (const auto& [key, value] : summary.figures) json.number(key, value);
  for (const auto& [key, value] : summary.flags) json.boolean(key, value);
  for (const auto& [key, value] : summary.names) json.text(key, value);
  for (const Table& table : summary.tables) {
    if (!table.key.empty()) write_table(json, table);
  }
  if (!summary.candidates.empty()) write_candidates(json, summary.candidates);
  json.text("command", summary.command);
  if (summary.diagnosis) {
    write_step(json, summary.diagnosis->step);
    json.objects("findings", summary.diagnosis->findings,
                 [&](const Finding& finding) { json_finding(json, finding, ""); });
  }
  json.texts("summary", summary.lines);
  for (const auto& [key, text] : summary.documents) {
    if (!text.empty()) json.document(key, text);
  }
  return json.finish();
}

std::string to_json(const Diagnosis& diagnosis) {
  JsonWriter json;
  json_inputs(json, diagnosis.inputs);
  write_watched(json, diagnosis.watched);
  write_step(json, diagnosis.step);
  json.objects("findings", diagnosis.findings,
               [&](const Finding& finding) { json_finding(json, finding, diagnosis.job_name(finding.job)); });
  json.objects("ruled_out", diagnosis.ruled_out, [&](const RuledOut& entry) {
    json.text("id", entry.id);
    json.text("job", diagnosis.job_name(entry.job));
    json.text("reason", entry.reason);
  });
  json.texts("next_steps", diagnosis.next_steps);
  json.texts("ignored", diagnosis.ignored);
  json.texts("incomplete", diagnosis.incomplete);
  return json.finish();
}

std::string to_json(const Inspection& inspection) {
  JsonWriter json;
  json_inputs(json, inspection.inputs);
  for (const Table& table : inspection.tables) write_table(json, table);
  return json.finish();
}

std::string to_json(const std::vector<Page>& pages) {
  JsonWriter json;
  json.objects("pages", pages, [&](const Page& page) {
    json.text("id", page.id);
    json.text("summary", page.summary());
    json.document("markdown", page.text);
  });
  return json.finish();
}

}  // namespace xla_doctor
