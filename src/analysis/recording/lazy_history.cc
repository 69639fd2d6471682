#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "analysis/recording/process_view.h"
#include "base/units.h"

namespace xla_doctor {
namespace {

// PyTorch/XLA gives this cause to whatever is not a barrier: a read, or an op that it cannot lower.
bool is_forced(const Recording::GraphCause& cause) { return cause.cause.starts_with("most likely user code"); }

double executions_before(const Recording& recording, Microseconds time) {
  return static_cast<double>(std::partition_point(recording.executions.begin(), recording.executions.end(),
                                                  [&](Interval run) { return run.start < time; }) -
                             recording.executions.begin());
}

// The job may have cleared the counters.
double total_rise(const std::vector<Recording::Reading>& readings) {
  double total = 0;
  double last = 0;
  for (const Recording::Reading& reading : readings) {
    total += reading.value - (reading.value >= last ? last : 0);
    last = reading.value;
  }
  return total;
}

void derive_counters(const Recording& recording, LazyFacts& lazy) {
  for (const auto& [name, readings] : recording.counters) {
    const double count = total_rise(readings);
    const Evidence evidence =
        evidence_at(readings.back().time, fmt::format("the counter {} reaches {}", name, format_count(count)));
    lazy.metrics[name] = {.is_counter = true, .count = count, .evidence = evidence};
    if (name.starts_with("aten::") && name != "aten::_local_scalar_dense")
      lazy.fallbacks.push_back({name, count, evidence});
  }
  lazy.lists_counters = true;
  if (const Metric* barriers = lazy.find({"MarkStep"})) lazy.barriers = barriers->count;
  if (recording.reads.empty()) return;
  Metric& reads = lazy.metrics["TransferFromDeviceTime"];
  reads.count = static_cast<double>(recording.reads.size());
  for (const Recording::Read& read : recording.reads) reads.total += seconds_of(read.span.length());
}

std::optional<TensorPile> largest_pile(ProcessView& process) {
  const Recording& recording = process.recording;
  const auto made = recording.counters.find("CreateXlaTensor");
  if (made == recording.counters.end()) return std::nullopt;
  std::vector<Microseconds> cuts;
  cuts.reserve(recording.executions.size());
  for (const Interval& execution : recording.executions) cuts.push_back(execution.start);
  for (const Recording::Compile& compile : recording.compiles) cuts.push_back(compile.start);
  std::ranges::sort(cuts);
  TensorPile pile;
  Interval longest;
  Recording::Reading base{made->second.front().time, 0};
  auto cut = cuts.begin();
  for (auto reading = made->second.begin(); reading != made->second.end(); ++reading) {
    const bool is_last = reading + 1 == made->second.end();
    const auto later = is_last ? cuts.end() : std::lower_bound(cut, cuts.end(), reading[1].time);
    const bool is_cut = later != cuts.begin() && *std::prev(later) >= reading->time;
    cut = later;
    if (!is_cut && !is_last) continue;
    const double count = reading->value - base.value;
    pile.next_largest_count = std::max(pile.next_largest_count, std::min(count, pile.tensor_count));
    if (count > pile.tensor_count) {
      pile.tensor_count = count;
      pile.is_pending = !is_cut;
      longest = {base.time, std::max(base.time, reading->time)};
    }
    base = *reading;
  }
  TimeByTask places = process.time_by_task();
  places.add(longest);
  using enum HostTask::Kind;
  const TimeByTask::Share tracing = places.of_kinds({kTracing, kFramework});
  pile.sites = (tracing.seconds > 0 ? tracing : places.of_kinds({})).task.sites;
  pile.evidence = evidence_at(
      longest.end, fmt::format("{} are made in {} with no barrier", counted(pile.tensor_count, "lazy tensor"),
                               format_seconds(seconds_of(longest.length()))));
  return pile;
}

// The line that started most of the compiles that `counts`, with the library's call if the line only leads to that.
template <typename Filter>
std::optional<HostTask> commonest_cause(const ProcessView& process, Filter counts) {
  std::map<std::tuple<std::string, int64_t, std::string>, int> lines;
  std::optional<HostTask> commonest;
  int most = 0;
  for (const Recording::GraphCause& cause : process.recording.graph_causes) {
    const HostTask& task = process.tasks.of(cause.stack);
    if (!counts(cause) || !task.site()) continue;
    const int count = ++lines[{task.site().file, task.site().line, task.library_site.function}];
    if (count < most) continue;  // Of equals the later is taken, since the earlier may be start-up's.
    most = count;
    commonest = task;
  }
  return commonest;
}

// PyTorch/XLA tells only each graph's size, so what changed is worked out from that and from what was sent to it.
CompileCause cause_of_new_graphs(const Recording& recording, const LazyFacts& lazy) {
  using enum CompileCause::Kind;
  std::vector<Recording::Reading> sizes;  // Each execution has one, and the first after a compile is that graph's.
  for (const Recording::Compile& compile : recording.compiles) {
    const auto size = std::ranges::lower_bound(recording.graph_sizes, compile.start, {}, &Recording::Reading::time);
    if (size != recording.graph_sizes.end()) sizes.push_back(*size);
  }
  if (sizes.size() < 3) return {};
  if (!lazy.barriers) return {.kind = kNoBarrier};
  size_t same = 0;
  size_t larger = 0;
  for (size_t index = 1; index < sizes.size(); ++index) {
    same += sizes[index].value == sizes[index - 1].value ? 1 : 0;
    larger += sizes[index].value > sizes[index - 1].value ? 1 : 0;
  }
  const auto is_most = [&](size_t count) { return 2 * count >= sizes.size() - 1; };
  if (const std::vector<std::string>& uploads = recording.uploads; uploads.size() > 3 && is_most(uploads.size()))
    return {.kind = kShape, .argument = "a batch", .before = uploads[uploads.size() - 2], .after = uploads.back()};
  const std::string before = counted(sizes[sizes.size() - 2].value, "node");
  const std::string after = counted(sizes.back().value, "node");
  if (larger + 2 >= sizes.size()) return {.kind = kGrowth, .before = before, .after = after};
  if (is_most(same)) return {.kind = kConstant, .argument = "an index, a slice's bound or a size"};
  return {};
}

void add_graph_causes(const ProcessView& process, Compiles& compiles) {
  const std::vector<Recording::GraphCause>& causes = process.recording.graph_causes;
  if (const auto task = commonest_cause(process, [](const auto&) { return true; })) compiles.site = task->site();
  if (causes.size() < 2) return;
  compiles.evidence.text +=
      fmt::format("; its hash is {}, the last one's {}; cause: {}", causes.back().hash.substr(0, 8),
                  causes[causes.size() - 2].hash.substr(0, 8), causes.back().cause);
}

void derive_lazy_compiles(const ProcessView& process, SourceFacts& facts) {
  const auto found = facts.compiles.find("");
  if (found == facts.compiles.end()) return;
  Compiles& compiles = found->second;
  compiles.executions = facts.lazy.executions;
  compiles.steps = facts.lazy.barriers;
  // Over the later half of the executions, when warm-up is over.
  const double half = std::floor(compiles.executions.value_or(0) / 2);
  const auto is_late = [&](const Recording::Compile& compile) {
    return executions_before(process.recording, compile.start) >= half;
  };
  compiles.growth = {static_cast<double>(std::ranges::count_if(process.recording.compiles, is_late)),
                     compiles.executions.value_or(0) - half};
  compiles.cause = cause_of_new_graphs(process.recording, facts.lazy);
  add_graph_causes(process, compiles);
  if (compiles.site) return;
  TimeByTask places = process.time_by_task();
  const Recording::Compile& last = process.recording.compiles.back();
  places.add({last.start, last.end.value_or(process.recording.last_time)});
  compiles.site = places.of_kinds({}).task.site();
}

// The line that forced a graph to run, which is known even if the wait was too short to be sampled.
HostTask forcing_task(const ProcessView& process) {
  // What follows the loop, such as the last print, forces a graph too.
  const Recording& recording = process.recording;
  const auto barrier =
      std::ranges::find_if_not(recording.graph_causes.rbegin(), recording.graph_causes.rend(), is_forced);
  const auto is_in_loop = [&](const Recording::GraphCause& cause) {
    return is_forced(cause) && (barrier == recording.graph_causes.rend() || &cause < &*barrier);
  };
  // What every step does was compiled in the first two. Logging and evaluation come later, and compile more.
  const std::vector<WatchedStep>& steps = process.device.steps;
  const auto is_in_first_steps = [&](const Recording::GraphCause& cause) {
    return is_in_loop(cause) && steps.size() > 2 && cause.time < steps[2].launch;
  };
  if (const auto task = commonest_cause(process, is_in_first_steps); task && recording.reads.size() >= steps.size())
    return *task;
  if (const auto task = commonest_cause(process, is_in_loop)) return *task;
  TimeByTask places = process.time_by_task();
  for (const Recording::Read& read : recording.reads) places.add(read.span);
  return places.of_kinds({}).task;
}

// Reads force graphs too, and have the same cause, so a line that names the op is preferred.
HostTask fallback_task(const ProcessView& process, const std::vector<Fallback>& fallbacks) {
  const Recording& recording = process.recording;
  const std::string& op = std::ranges::max_element(fallbacks, {}, &Fallback::count)->op;
  const std::string call = std::string(before(last_part(op, ':'), ".")) + "(";
  const auto names_op = [&](const Recording::GraphCause& cause) {
    const std::vector<const Recording::Frame*> frames = recording.frames_of(cause.stack);
    return is_forced(cause) && !frames.empty() && contains(frames.front()->source, call);
  };
  return commonest_cause(process, names_op).value_or(forcing_task(process));
}

void derive_lazy_reads(const ProcessView& process, SourceFacts& facts) {
  const LazyFacts& lazy = facts.lazy;
  const Metric* scalars = lazy.find({"aten::_local_scalar_dense"});
  if (!facts.host.reads && !lazy.barriers && scalars != nullptr)
    facts.host.reads = {.count = scalars->count, .evidence = scalars->evidence};
  if (!facts.host.reads) return;
  DeviceReads& reads = *facts.host.reads;
  reads.cuts_graph = lazy.executions > 1.5 * lazy.barriers.value_or(0);
  const HostTask task = forcing_task(process);
  if (!reads.site || task.library_site) {
    reads.site = task.site();
    reads.is_branch = task.is_branch();
  }
  reads.library_site = task.library_site;
  // A graph that is cut in two costs more than the idle time that can be seen.
  if (reads.cuts_graph && reads.idle_share < 0.1) reads.idle_share.reset();
}

}  // namespace

void derive_lazy_facts(ProcessView& process, SourceFacts& facts) {
  const Recording& recording = process.recording;
  LazyFacts& lazy = facts.lazy;
  derive_counters(recording, lazy);
  if (!recording.executions.empty()) lazy.executions = static_cast<double>(recording.executions.size());
  lazy.execute_seconds = seconds_of(process.device.busy.length());
  if (const auto largest = std::ranges::max_element(recording.graph_sizes, {}, &Recording::Reading::value);
      largest != recording.graph_sizes.end()) {
    lazy.graph_nodes = largest->value;
    lazy.graph_evidence =
        evidence_at(largest->time, fmt::format("a graph of {} runs", counted(largest->value, "node")));
  }
  lazy.pile = largest_pile(process);
  if (!lazy.fallbacks.empty()) {
    const HostTask task = fallback_task(process, lazy.fallbacks);
    lazy.fallback_site = task.site();
    lazy.fallback_library_site = task.library_site;
  }
  derive_lazy_compiles(process, facts);
  derive_lazy_reads(process, facts);
}

}  // namespace xla_doctor
