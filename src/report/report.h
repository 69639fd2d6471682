#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "diagnosis/diagnosis.h"
#include "facts/candidate.h"
#include "report/figures.h"
#include "report/terminal.h"

namespace xla_doctor {

// A finding's manual page, in Markdown.
struct Page {
  std::string_view id;
  std::string_view text;

  // The sentence under its heading.
  std::string_view summary() const;
};

// Tables and the sentences that sum them up. JSON also has the figures that those sentences state.
struct Summary {
  std::vector<std::pair<std::string, double>> figures;
  std::vector<std::pair<std::string, bool>> flags;
  std::vector<Table> tables;
  std::vector<std::string> lines;
  // Texts of several lines, by their keys in JSON. HTML shows the first.
  std::vector<std::pair<std::string, std::string>> documents;
  std::vector<std::pair<std::string, std::string>> names;
  std::optional<Diagnosis> diagnosis;  // Its step and its findings come before the sentences.
  std::vector<Candidate> candidates;   // Of a search, for JSON and a chart.
  std::string command;                 // To paste, so it comes last and is never wrapped.
};

std::string to_text(const Summary& summary, TerminalStyle style);
std::string to_text(const Diagnosis& diagnosis, TerminalStyle style);
std::string to_text(const Inspection& inspection, TerminalStyle style);
std::string to_text(const std::vector<Page>& pages, TerminalStyle style);

std::string to_markdown(const Summary& summary);
std::string to_markdown(const Diagnosis& diagnosis);
std::string to_markdown(const Inspection& inspection);
std::string to_markdown(const std::vector<Page>& pages);

// One page that needs no network and runs no script, under 2 MB.
std::string to_html(const Summary& summary);
std::string to_html(const Diagnosis& diagnosis);
std::string to_html(const Inspection& inspection);
std::string to_html(const std::vector<Page>& pages);

std::string to_json(const Summary& summary);
std::string to_json(const Diagnosis& diagnosis);
std::string to_json(const Inspection& inspection);
std::string to_json(const std::vector<Page>& pages);

}  // namespace xla_doctor
