#include "report/figures.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "base/text.h"
#include "report/graph_figures.h"
#include "report/job_figures.h"
#include "report/layer_figures.h"
#include "report/phrases.h"
#include "report/profile_figures.h"

namespace xla_doctor {
namespace {

using Rows = std::vector<std::vector<Cell>>;

// Every row starts with the source it is from.
Table per_source(const Assembly& assembly, Table table, const std::function<Rows(const SourceFacts&)>& rows_of) {
  const bool has_restarts = std::ranges::any_of(assembly.jobs, [](const Job& job) { return job.attempts.size() > 1; });
  table.columns.insert(table.columns.begin(), {{"path", ""},
                                               {"job", assembly.jobs.size() > 1 ? "job" : "", Column::Unit::kCount},
                                               {"host", "host"},
                                               {"attempt", has_restarts ? "attempt" : "", Column::Unit::kCount}});
  for (const PlacedSource& facts : assembly.sources) {
    for (std::vector<Cell>& row : rows_of(facts)) {
      row.insert(row.begin(), {facts.source.path, static_cast<double>(facts.job + 1), facts.name,
                               static_cast<double>(facts.attempt + 1)});
      table.rows.push_back(std::move(row));
    }
  }
  return table;
}

Rows step_rows(const SourceFacts& facts) {
  if (!facts.timing || facts.timing->is_relative || facts.profile) return {};
  const TimingFacts& timing = *facts.timing;
  return {{timing.unit(), static_cast<double>(timing.first_step), static_cast<double>(timing.last_step),
           timing.total_seconds, timing.total_seconds / timing.steps, timing.median_seconds, timing.p10_seconds,
           timing.p90_seconds}};
}

Rows compile_rows(const SourceFacts& facts) {
  std::vector<const CompilesByFunction::value_type*> entries;
  for (const auto& entry : facts.compiles) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater<>(), [](const auto* entry) { return entry->second.seconds; });
  Rows rows;
  for (const auto* entry : entries) {
    const Compiles& compiles = entry->second;
    rows.push_back({entry->first, if_positive(compiles.count), if_positive(compiles.seconds),
                    if_positive(compiles.longest_seconds), if_positive(compiles.trace_seconds), compiles.executions});
  }
  return rows;
}

Rows metric_rows(const SourceFacts& facts) {
  Rows rows;
  for (const auto& [name, metric] : facts.lazy.metrics) {
    const bool is_bytes = ends_with_any(name, {"boundData", "Memory"});
    const bool is_plain = ends_with_any(name, {"Size", "Count"});
    const auto total_if = [&, total = metric.total, is_counter = metric.is_counter](bool applies) {
      return applies && !is_counter ? Cell(total) : Cell();
    };
    rows.push_back({name, metric.count, total_if(!is_bytes && !is_plain), total_if(is_bytes), total_if(is_plain)});
  }
  return rows;
}

Rows memory_rows(const SourceFacts& facts) {
  Rows rows;
  const auto add = [&](const char* part, std::optional<double> bytes) {
    if (bytes) rows.push_back({std::string(part), bytes});
  };
  for (const Incident& incident : facts.incidents.all) {
    if (incident.signal > Signal::kProgramLoadOom) continue;
    add("used", incident.figures.used);
    add("capacity", incident.figures.capacity);
    add("requested", incident.figures.requested);
    add("free", incident.figures.free);
  }
  if (const std::optional<MemoryReport>& report = facts.memory.hbm) {
    add("reserved", report->reserved_bytes);
    add("arguments", report->arguments_bytes);
    add("outputs", report->output_bytes);
    add("outputs shared with arguments", report->shared_bytes);
    add("program", report->program_bytes);
    add("temporaries", report->temporary_bytes);
    add("temporaries unpadded", report->unpadded_bytes);
    add("fragmentation", report->fragmentation_bytes);
  }
  if (facts.memory.use && !facts.profile) add("peak in use", facts.memory.use->peak_bytes);
  return rows;
}

Rows allocation_rows(const SourceFacts& facts) {
  Rows rows;
  for (const std::optional<MemoryReport>* report : {&facts.memory.hbm, &facts.memory.kernel}) {
    if (!report->has_value()) continue;
    for (const Allocation& allocation : report->value().allocations) {
      rows.push_back({allocation.bytes, allocation.data_bytes(), allocation.shape ? allocation.shape->name() : "",
                      allocation.op_name});
    }
  }
  return rows;
}

Rows live_rows(const SourceFacts& facts) {
  Rows rows;
  for (const LiveGroup& group : facts.memory.live)
    rows.push_back({group.bytes, group.count, group.site ? place_of(group.site) : ""});
  return rows;
}

}  // namespace

Inspection inspect(const Assembly& assembly) {
  using enum Column::Unit;
  Inspection inspection{
      assembly.inputs,
      {per_source(assembly,
                  {"steps",
                   "steps, after warm-up",
                   {{"unit", "unit"},
                    {"first_step", "first", kCount},
                    {"last_step", "last", kCount},
                    {"total_seconds", "total", kSeconds},
                    {"mean_seconds", "mean", kSeconds},
                    {"median_seconds", "median", kSeconds},
                    {"p10_seconds", "p10", kSeconds},
                    {"p90_seconds", "p90", kSeconds}}},
                  step_rows),
       per_source(assembly,
                  {"compiles",
                   "compiles",
                   {{"function", "function"},
                    {"compile_count", "count", kCount},
                    {"compile_seconds", "total", kSeconds},
                    {"longest_seconds", "longest", kSeconds},
                    {"trace_seconds", "tracing", kSeconds},
                    {"execute_count", "executions", kCount}}},
                  compile_rows),
       per_source(assembly,
                  {"metrics",
                   "PyTorch/XLA metrics, as last reported",
                   {{"name", "name"},
                    {"count", "count", kCount},
                    {"total_seconds", "time", kSeconds},
                    {"total_bytes", "size", kBytes},
                    {"total_count", "sum", kCount}}},
                  metric_rows),
       per_source(assembly, {"memory", "device memory", {{"part", "part"}, {"bytes", "size", kBytes}}}, memory_rows),
       per_source(
           assembly,
           {"allocations",
            "largest allocations",
            {{"bytes", "size", kBytes}, {"unpadded_bytes", "unpadded", kBytes}, {"shape", "shape"}, {"op", "op"}}},
           allocation_rows)}};
  inspection.tables.push_back(
      per_source(assembly,
                 {"live_arrays",
                  "live arrays, by the line that made them",
                  {{"bytes", "size", kBytes}, {"count", "count", kCount}, {"source", "source"}}},
                 live_rows));
  std::vector<Table> devices = profile_tables(assembly);
  const std::vector<Table> layers = layer_tables(devices_with_layers(assembly.jobs));
  devices.insert(std::ranges::find(devices, "ops", &Table::key), layers.begin(), layers.end());
  inspection.tables.insert(inspection.tables.begin(), devices.begin(), devices.end());
  for (Table& table : graph_tables(assembly)) inspection.tables.push_back(std::move(table));
  const std::vector<Table> jobs = job_tables(assembly);
  inspection.tables.insert(inspection.tables.begin(), jobs.begin(), jobs.end());
  return inspection;
}

}  // namespace xla_doctor
