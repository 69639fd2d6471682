#include "readers/recording/witness_reader.h"

#include <fmt/format.h>

#include <array>

#include "readers/recording/fields.h"

namespace xla_doctor {
namespace {

ValueSketch::Form form_named(std::string_view name) {
  static constexpr std::array<std::string_view, 7> kNames = {"number",  "host",      "device", "deleted",
                                                             "pending", "generator", "order"};
  return static_cast<ValueSketch::Form>(std::ranges::find(kNames, name) - kNames.begin());
}

void add_sketch(Snapshot& snapshot, Fields& fields) {
  Snapshot::Variable& variable = snapshot.variables[fields.text()];
  ValueSketch& sketch = variable[fields.text()];
  sketch = {form_named(fields.text()), fields.text(),   fields.text(),       fields.number(),
            fields.any_number(),       fields.number(), fields.any_number(), fields.flag()};
  for (Fields sums = fields.list(); sums.has_more();) sketch.sums.push_back(sums.any_number());
}

// What one of the job's processes has told.
struct Testimony {
  std::vector<Snapshot> snapshots;
  bool is_finished = false;
};

using Testimonies = std::map<std::string, Testimony>;  // By the process's name.

// The process with most snapshots speaks for the job. The others' values join its own, and the slowest sets the time.
void merge(Testimonies processes, WitnessedRun& run) {
  const auto snapshot_count = [](const auto& one) { return one.second.snapshots.size(); };
  if (processes.empty()) return;
  Testimony leader = std::move(processes.extract(std::ranges::max_element(processes, {}, snapshot_count)).mapped());
  run.snapshots = std::move(leader.snapshots);
  run.is_finished = leader.is_finished;
  for (auto& [name, process] : processes) {
    const bool has_loop = process.snapshots.size() > 1;
    if (has_loop) run.other_steps[name] = process.snapshots.back().step;
    run.is_finished &= process.is_finished || !has_loop;
    for (size_t index = 0; index < process.snapshots.size(); ++index) {
      Snapshot& own = process.snapshots[index];
      Snapshot& joint = has_loop ? run.snapshots[index] : run.snapshots.back();
      for (auto& [variable, values] : own.variables)
        joint.variables[fmt::format("{} in process {}", variable, name)] = std::move(values);
      if (!has_loop || own.step != joint.step) continue;
      joint.seconds = std::max(joint.seconds, own.seconds);
      joint.compile_seconds = std::max(joint.compile_seconds, own.compile_seconds);
      joint.program_bytes = std::max(joint.program_bytes, own.program_bytes);
    }
  }
}

// A snapshot's values follow it, since they are written at once.
void add_record(WitnessedRun& run, Testimonies& processes, Snapshot*& latest, Fields fields) {
  const std::string kind = fields.text();
  if (kind == "look") {
    Snapshot snapshot{fields.number(), fields.number(), fields.number(), fields.number(), fields.flag()};
    run.device = fields.text();
    run.rounds_coarsely |= fields.flag();
    latest = &processes[fields.text()].snapshots.emplace_back(std::move(snapshot));
  } else if (kind == "value" && latest != nullptr) {
    add_sketch(*latest, fields);
  } else if (kind == "ran") {
    run.ran.insert(fields.text());
  } else if (kind == "leaving") {
    run.has_left_loop = true;
    run.whole_steps = fields.number();
  } else if (kind == "finished") {
    processes[fields.text()].is_finished = true;
  } else if (kind == "observed" || kind == "held") {
    (kind == "held" ? run.holders : run.effects).insert({fields.text(), fields.text()});
  } else if (kind == "ahead") {
    run.written_ahead.push_back(fields.text());
  } else if (kind == "computed") {
    run.has_shown_itself = true;
  } else if (kind == "stopped") {
    run.stopped_after_seconds = fields.number();
    run.has_shown_itself = fields.flag();
  } else if (kind == "python") {
    run.python = fields.text();
  } else if (kind == "refused") {
    run.refusal = fields.text();
  }
}

}  // namespace

WitnessedRun read_witnessed_run(std::string_view events) {
  WitnessedRun run;
  Testimonies processes;
  Snapshot* latest = nullptr;
  for (const std::string_view line : split(events, "\n")) {
    rapidjson::Document record;
    constexpr unsigned kFlags = rapidjson::kParseIterativeFlag | rapidjson::kParseFullPrecisionFlag;
    if (!record.Parse<kFlags>(line.data(), line.size()).HasParseError())
      add_record(run, processes, latest, Fields(record));
  }
  merge(std::move(processes), run);
  return run;
}

}  // namespace xla_doctor
