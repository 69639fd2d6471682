#include "diagnosis/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "base/statistics.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnosis/completeness.h"
#include "diagnosis/diagnose.h"
#include "diagnosis/memory/memory_shortage.h"

namespace xla_doctor {
namespace {

// Two healthy runs on the same chips differ by about this much.
constexpr double kStepNoise = 0.01;
// A compile is timed once, on a host that has other work.
constexpr double kCompileNoise = 0.2;
constexpr double kOpNoise = 0.05;
constexpr double kMemoryNoise = 0.005;
constexpr size_t kMostOpsCompared = 10;

// A job's figures by name. It runs in lockstep, so of several hosts the worst counts.
class JobFigures {
 public:
  explicit JobFigures(const Assembly& assembly) {
    for (const Job& job : assembly.jobs) {
      for (const Attempt& attempt : job.attempts) {
        for (const Process& process : attempt.processes) {
          add_times(process);
          add_sizes(process);
          add_ops(process);
        }
        if (attempt.step) step = &*attempt.step;
      }
    }
    for (const PlacedSource& source : assembly.sources) add_bench(source.bench);
  }

  std::vector<Change> figures;
  std::vector<Change> ops;
  const StepCosts* step = nullptr;

 private:
  void add(std::vector<Change>& list, const Change& figure) {
    const auto [position, is_new] = positions_.try_emplace({&list, figure.name}, list.size());
    if (is_new) list.push_back(figure);
    if (figure.before.value > list[position->second].before.value) list[position->second] = figure;
  }

  void add_bench(const std::vector<BenchTimes>& bench) {
    for (const BenchTimes& times : bench) {
      const Measurement time =
          measured_median(times.median_seconds, times.p10_seconds, times.p90_seconds, times.run_count);
      add(figures, {times.row + ", slowest device", Change::Unit::kSeconds, time, {}, kStepNoise, true});
      add(ops, {times.row + ", " + times.device, Change::Unit::kSeconds, time, {}, kStepNoise});
    }
  }

  void add_times(const Process& process) {
    using enum Change::Unit;
    if (const auto step = measure_step(process)) {
      add(figures, {process.timing && process.timing->counts_epochs ? "epoch time" : "step time",
                    kSeconds,
                    *step,
                    {},
                    kStepNoise,
                    true});
    }
    if (process.compiles.empty()) return;
    Compiles all;
    for (const auto& entry : process.compiles) {
      all.count += entry.second.basis == FactBasis::kInferred ? 0 : entry.second.count;
      all.seconds += entry.second.seconds;
    }
    if (all.seconds > 0) add(figures, {"compile time", kSeconds, {all.seconds}, {}, kCompileNoise});
    if (all.count > 0) add(figures, {"compiles", kCount, {all.count}});
  }

  void add_sizes(const Process& process) {
    using enum Change::Unit;
    const auto add_bytes = [&](const char* name, std::optional<double> bytes) {
      if (bytes > 0) add(figures, {name, kBytes, {*bytes}, {}, kMemoryNoise});
    };
    for (const ModuleFacts& module : process.programs.modules) {
      if (module.memory) add_bytes("program's peak memory", module.memory->peak_bytes);
      if (module.instruction_count) add(figures, {"instructions", kCount, {*module.instruction_count}});
      if (module.flops > 0) add(figures, {"FLOPs", kCount, {module.flops}});
    }
    if (process.memory.use) add_bytes("device memory", process.memory.use->peak_bytes);
    if (const auto shortage = find_memory_shortage(process)) add_bytes("device memory", shortage->used_bytes);
    if (process.load) add(figures, {"host memory", kBytes, {process.load->peak_bytes}, {}, kOpNoise});
  }

  void add_ops(const Process& process) {
    if (process.devices.empty()) return;
    const DeviceFacts& device = *std::ranges::max_element(process.devices, {}, &DeviceFacts::busy_seconds);
    const double steps = device.steps ? std::max(1.0, ratio(device.window_seconds, device.steps->median_seconds)) : 1;
    for (const OpTotal& op : device.top_ops) {
      // An op of the step runs a whole number of times in each, which corrects for the steps cut by the window's edges.
      const double runs_per_step =
          op.count >= steps / 2 ? std::max(1.0, std::round(op.count / steps)) : op.count / steps;
      add(ops, {op.name, Change::Unit::kSeconds, {ratio(op.self_seconds, op.count) * runs_per_step}, {}, kOpNoise});
    }
  }

  std::map<std::pair<const std::vector<Change>*, std::string>, size_t> positions_;
};

std::vector<Change> paired(const std::vector<Change>& before, const std::vector<Change>& after) {
  std::map<std::string_view, Measurement> later;
  for (const Change& figure : after) later[figure.name] = figure.before;
  std::vector<Change> both;
  for (Change figure : before) {
    const auto found = later.find(figure.name);
    if (found == later.end()) continue;
    figure.after = found->second;
    both.push_back(std::move(figure));
  }
  return both;
}

// The compiler numbers ops anew, so one that is not found by its name is looked for by what it does and where.
std::string likeness_of(const OpCost& op) {
  return fmt::format("{}|{}|{}|{}", before(op.name, "."), op.layer, op.primitive, op.is_backward);
}

std::map<std::string, Change> ops_by_likeness(const StepCosts* step) {
  std::map<std::string, Change> all;
  if (step == nullptr || !step->is_measured) return all;
  for (const PricedOp& op : step->ops)
    all.try_emplace(likeness_of(op), Change{op.name, Change::Unit::kSeconds, {}, {}, kOpNoise})
        .first->second.before.value += op.seconds;
  return all;
}

// Adds the ops that are not among the longest of both runs. One that a run lacks took no time in it.
void add_other_ops(const StepCosts* before, const StepCosts* after, Comparison& comparison) {
  std::map<std::string, Change> earlier = ops_by_likeness(before);
  const std::map<std::string, Change> later = ops_by_likeness(after);
  if (earlier.empty() || later.empty()) return;
  comparison.step_seconds = std::max(before->step_seconds, after->step_seconds);
  for (const auto& [likeness, op] : later)
    earlier.try_emplace(likeness, Change{op.name, op.unit, {}, {}, kOpNoise}).first->second.after = op.before;
  for (const auto& [likeness, op] : earlier) {
    if (std::ranges::count(comparison.ops, op.name, &Change::name) == 0 || op.before.value * op.after.value == 0)
      comparison.ops.push_back(op);
  }
}

std::map<std::string, double> bytes_by_collective(const Assembly& assembly, const StepCosts* step) {
  std::map<std::string, double> bytes;
  if (step != nullptr && step->is_measured) {
    for (const PricedOp& op : step->ops) {
      if (op.exchanged_bytes > 0 && !op.collective.empty())
        bytes[op.collective] += std::round(op.runs) * op.exchanged_bytes;
    }
    return bytes;
  }
  for (const PlacedSource& source : assembly.sources) {
    if (!source.graphs) continue;
    for (const ModuleFacts& module : source.graphs->modules) {
      for (const Tally& kind : module.collectives) bytes[kind.name] = std::max(bytes[kind.name], kind.bytes);
    }
  }
  return bytes;
}

std::vector<Change> compare_collectives(std::map<std::string, double> earlier, std::map<std::string, double> later) {
  for (const auto& entry : later) earlier.try_emplace(entry.first);
  std::vector<Change> changes;
  changes.reserve(earlier.size());
  for (const auto& [name, bytes] : earlier)
    changes.push_back({name, Change::Unit::kBytes, {bytes}, {later[name]}, kMemoryNoise});
  return changes;
}

std::map<std::string, double> step_by_layer(const Assembly& assembly) {
  std::map<std::string, double> seconds;
  const std::vector<Device> devices = devices_with_layers(assembly.jobs);
  for (const Device& device : devices) {
    if (!device.layers) continue;
    for (const LayerCost& cost : device.layers->layers)
      seconds[cost.layer] += ratio(ratio(cost.seconds, device.layers->step_count), devices.size());
  }
  return seconds;
}

void keep_largest_changes(std::vector<Change>& changes) {
  std::ranges::stable_sort(changes, std::greater<>(),
                           [](const Change& one) { return std::abs(one.after.value - one.before.value); });
  changes.resize(std::min(changes.size(), kMostOpsCompared));
}

// A layer that only one run has took no time in the other.
void compare_layers(const Assembly& before, const Assembly& after, Comparison& comparison) {
  std::map<std::string, double> earlier = step_by_layer(before);
  std::map<std::string, double> later = step_by_layer(after);
  const auto has_scopes = [](const auto& layers) {
    return std::ranges::any_of(layers, [](const auto& entry) { return contains(entry.first, "/"); });
  };
  if (!has_scopes(earlier) || !has_scopes(later)) return;
  for (const auto& entry : later) earlier.try_emplace(entry.first);
  Change whole;
  for (const auto& [layer, seconds] : earlier) {
    comparison.layers.push_back({layer, Change::Unit::kSeconds, {seconds}, {later[layer]}, kOpNoise});
    whole.before.value += seconds;
    whole.after.value += later[layer];
  }
  keep_largest_changes(comparison.layers);
  const Change& first = comparison.layers.front();
  const Change rest{.before = {whole.before.value - first.before.value},
                    .after = {whole.after.value - first.after.value}};
  comparison.layers_changed_alike = first.before.value > 0 && rest.before.value > kOpNoise * whole.before.value &&
                                    std::abs(first.share() - rest.share()) < std::abs(first.share()) / 2;
}

std::vector<FindingChange> findings_in(const Assembly& job, const Diagnosis& diagnosis) {
  std::vector<FindingChange> all;
  const auto add = [&](const std::string& id, Severity severity, const std::string& title) {
    if (std::ranges::find(all, id, &FindingChange::id) == all.end())
      all.push_back({FindingChange::Kind::kStayed, id, severity, title});
  };
  for (const Finding& finding : diagnosis.findings) add(finding.id, finding.severity, finding.title);
  for (const SourceFacts& facts : job.sources) {
    for (const BenchTimes& times : facts.bench) {
      if (times.is_slow) add("slow-device", Severity::kWarning, times.device + " is slow at " + times.row);
    }
  }
  return all;
}

std::vector<FindingChange> compare_findings(const std::vector<FindingChange>& earlier, std::vector<FindingChange> all) {
  for (FindingChange& finding : all) {
    const auto old = std::ranges::find(earlier, finding.id, &FindingChange::id);
    if (old == earlier.end() || (old->severity == Severity::kNote && finding.severity != Severity::kNote))
      finding.kind = FindingChange::Kind::kCame;
  }
  for (const FindingChange& finding : earlier) {
    if (std::ranges::find(all, finding.id, &FindingChange::id) == all.end())
      all.push_back({FindingChange::Kind::kWent, finding.id, finding.severity, finding.title});
  }
  std::ranges::stable_sort(all, {}, &FindingChange::kind);
  return all;
}

bool is_breakdown(const Finding& finding) {
  const bool is_of_an_end = finding.fatal || finding.failure != FailureKind::kNone;
  return finding.severity == Severity::kError || finding.is_ending ||
         (is_of_an_end && finding.severity != Severity::kNote);
}

// A killed process prints nothing, so its log only stops short of where the other run says that it is done.
std::optional<double> step_of_silent_end(const Assembly& before, const Assembly& after) {
  if (before.jobs.size() != 1 || after.jobs.size() != 1) return std::nullopt;
  const Attempt& earlier = before.jobs.front().attempts.back();
  const Attempt& later = after.jobs.front().attempts.back();
  if (!earlier.finished || later.finished || !earlier.course.steps || !later.course.steps) return std::nullopt;
  const double step = later.course.steps->last.step;
  return step < earlier.course.steps->last.step ? std::optional(step) : std::nullopt;
}

std::vector<std::string> objections_to(const Assembly& before, const Assembly& after, const Diagnosis& later) {
  std::vector<std::string> objections;
  if (const auto end = std::ranges::find_if(later.findings, is_breakdown); end != later.findings.end()) {
    objections.push_back(fmt::format("{} ({})", end->title, end->id));
  } else if (const auto step = step_of_silent_end(before, after)) {
    objections.push_back(
        fmt::format("the later run stops at step {}, and only the earlier one finished", format_count(*step)));
  } else if (std::ranges::any_of(before.jobs, was_seen_running) && !std::ranges::all_of(after.jobs, was_seen_running)) {
    objections.emplace_back("the later run was not seen to run its steps");
  }
  // Half an input can make either run look faster or healthier than it was.
  for (const Assembly* side : {&before, &after}) {
    for (std::string& loss : losses_in(*side)) objections.push_back(std::move(loss));
  }
  return objections;
}

}  // namespace

double Change::share() const { return ratio(after.value - before.value, before.value); }

double Change::noise_share() const {
  return std::max(least_noise, ratio(2 * std::hypot(before.error, after.error), before.value));
}

bool Change::is_significant() const { return std::abs(after.value - before.value) > noise_share() * before.value; }

Comparison compare(const SavedPlan& before, const SavedPlan& after) {
  using enum Change::Unit;
  const auto findings_of = [](const SavedPlan& plan) {
    std::vector<FindingChange> all;
    all.reserve(plan.findings.size());
    for (const SavedPlan::Finding& one : plan.findings)
      all.push_back({FindingChange::Kind::kStayed, one.id,
                     one.severity == "note" ? Severity::kNote : Severity::kWarning, one.title});
    return all;
  };
  // A plan may give its collectives only by axis.
  const auto lacks_kinds = [](const SavedPlan& plan) {
    return std::ranges::count(plan.exchanges, "", &Exchange::collective) > 0;
  };
  const auto exchanges_of = [&](const SavedPlan& plan) {
    std::map<std::string, double> bytes;
    for (const Exchange& one : plan.exchanges)
      bytes[fmt::format("{} over {}", lacks_kinds(before) || lacks_kinds(after) ? "collectives" : one.collective,
                        one.axes)] += one.bytes;
    return bytes;
  };
  Comparison comparison{
      .findings = compare_findings(findings_of(before), findings_of(after)),
      .changes = {{"step time", kSeconds, {before.step_seconds}, {after.step_seconds}, kStepNoise, true},
                  {"device memory", kBytes, {before.total_bytes}, {after.total_bytes}, kMemoryNoise},
                  {"examples a second", kCount, {before.examples_per_second}, {after.examples_per_second}, kStepNoise},
                  {"FLOPs", kCount, {before.step_flops}, {after.step_flops}}},
      .collectives = compare_collectives(exchanges_of(before), exchanges_of(after))};
  std::erase_if(comparison.changes, [](const Change& one) { return one.before.value <= 0 || one.after.value <= 0; });
  if (before.fits && !after.fits) {
    comparison.objections.push_back(after.total_bytes > after.usable_bytes
                                        ? fmt::format("it no longer fits: it needs {} of {}",
                                                      format_bytes(after.total_bytes), format_bytes(after.usable_bytes))
                                        : "what it offloads no longer fits the host");
  }
  for (const Change& kind : comparison.collectives) {
    if (kind.before.value == 0)
      comparison.objections.push_back(
          fmt::format("it adds {}, of {} a step", kind.name, format_bytes(kind.after.value)));
  }
  return comparison;
}

Comparison compare(const Assembly& before, const Assembly& after) {
  const JobFigures earlier(before);
  const JobFigures later(after);
  const Diagnosis diagnosis = diagnose(after);
  Comparison comparison{compare_findings(findings_in(before, diagnose(before)), findings_in(after, diagnosis)),
                        paired(earlier.figures, later.figures), paired(earlier.ops, later.ops)};
  add_other_ops(earlier.step, later.step, comparison);
  keep_largest_changes(comparison.ops);
  comparison.collectives =
      compare_collectives(bytes_by_collective(before, earlier.step), bytes_by_collective(after, later.step));
  keep_largest_changes(comparison.collectives);
  compare_layers(before, after, comparison);
  comparison.objections = objections_to(before, after, diagnosis);
  for (const Change& figure : earlier.figures) {
    if (figure.is_speed && std::ranges::count(comparison.changes, figure.name, &Change::name) == 0)
      comparison.untimed.push_back(figure.name);
  }
  return comparison;
}

}  // namespace xla_doctor
