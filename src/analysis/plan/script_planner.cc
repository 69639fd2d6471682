#include "analysis/plan/script_planner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <tuple>
#include <utility>

#include "analysis/compiler/compile_model.h"
#include "analysis/cost/op_costs.h"
#include "analysis/cost/roofline.h"
#include "analysis/graph/scopes.h"
#include "analysis/likeliest_step.h"
#include "analysis/module_reducer.h"
#include "analysis/plan/mesh_use.h"
#include "analysis/plan/program_memory.h"
#include "analysis/plan/step_time.h"
#include "base/error.h"
#include "base/statistics.h"

namespace xla_doctor {
namespace {

using Program = Rehearsal::Program;

// A change that frees less than this does not apply to the script, or is in use already.
constexpr double kSmallestGainShare = 0.01;

bool has_gradients(const Program& program) {
  return std::ranges::any_of(program.graph.origins, [](const OpOrigin& origin) { return is_backward(origin.op_name); });
}

double flops_of(const Program& program) {
  double flops = 0;
  for_each_kernel(program.graph, Branch::kCostliest,
                  [&](const Kernel& kernel) { flops += kernel.runs * kernel.flops; });
  return flops;
}

// A bound, so it takes the cheapest branches, and each product at the best rate that its operands allow.
double least_computing_seconds(const Graph& compiled, const Chip& chip) {
  double seconds = 0;
  for_each_kernel(compiled, Branch::kCheapest, [&](const Kernel& kernel) {
    if (kernel.flops == 0 || compiled.arithmetic[kernel.arithmetic].may_skip) return;
    OpCost cost{.runs = kernel.runs};
    add_arithmetic(compiled, kernel, cost);
    seconds += priced_on(Rates::of_device(chip), cost).peak_seconds;
  });
  return seconds;
}

// A scan has the products of one layer, in a computation of its own.
bool is_unrolled(const Graph& compiled) {
  constexpr int kProductsOfManyLayers = 100;
  const auto is_product = [&](const Instruction& one) { return compiled.kind(one) == OpKind::kContraction; };
  return std::ranges::count_if(compiled.computations[compiled.entry].instructions, is_product) >= kProductsOfManyLayers;
}

bool is_kernel(const Opcode& opcode) { return opcode.name.starts_with("custom-call:kernel_"); }

bool computes(const Program& program) {
  return std::ranges::any_of(program.graph.opcodes,
                             [](const Opcode& one) { return one.kind == OpKind::kContraction || is_kernel(one); });
}

std::optional<Lifetimes> lifetimes_of(const Program& program, const Graph& compiled) {
  std::vector<bool> are_on_host;
  are_on_host.reserve(program.arguments.size());
  for (const Rehearsal::Argument& argument : program.arguments) are_on_host.push_back(argument.is_on_host);
  std::optional<Lifetimes> lifetimes = trace_lifetimes(compiled, are_on_host);
  for (const size_t result : program.results_on_host) {
    // An argument that is returned stays where it is.
    const Id buffer = lifetimes && result < lifetimes->outputs.size() ? lifetimes->outputs[result] : kNoId;
    if (buffer != kNoId && lifetimes->buffers[buffer].start > 0) lifetimes->buffers[buffer].is_on_host = true;
  }
  return lifetimes;
}

// Initialising makes the weights, where a step is given them.
bool could_be_step(const Program& program) {
  const Graph& graph = program.graph;
  const Computation& entry = graph.computations[graph.entry];
  double arguments = 0;
  for (const Id parameter : entry.parameters) arguments += graph.type(entry.instructions[parameter]).bytes;
  return has_gradients(program) ||
         (computes(program) &&
          (program.call_count > 1 || arguments >= graph.type(entry.instructions[entry.root]).bytes));
}

const Program* find_step(const Rehearsal& rehearsal) {
  const auto step = likeliest_step(rehearsal.programs, [](const Program& program) {
    return StepCandidate{could_be_step(program), has_gradients(program), flops_of(program), program.call_count};
  });
  return step != rehearsal.programs.end() && could_be_step(*step) ? &*step : nullptr;
}

std::vector<std::string> unmodelled_ops(const Rehearsal& rehearsal) {
  std::set<std::string> names;
  for (const Program& program : rehearsal.programs) {
    for (const Opcode& opcode : program.graph.opcodes) {
      const std::string_view target = after(opcode.name, "custom-call:");
      if (target.empty() || opcode.kind != OpKind::kOther || is_kernel(opcode) ||
          starts_with_any(target, {"TopK", "xla.sdy", "SPMD"}))
        continue;
      names.insert(contains(target, "callback") ? "a callback to Python in " + program.name
                                                : fmt::format("the custom call {}", target));
    }
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> kernels_without_cost(const Rehearsal& rehearsal, const Program& step) {
  std::set<std::string> names;
  for (const Rehearsal::Kernel& kernel : rehearsal.kernels) {
    if (kernel.cost.kernel_flops == 0 &&
        std::ranges::count(step.graph.opcodes, "custom-call:" + kernel.target, &Opcode::name) > 0)
      names.insert(kernel.name);
  }
  return {names.begin(), names.end()};
}

class ScriptPlanner {
 public:
  ScriptPlanner(const Rehearsal& rehearsal, const Program& step, const Slice& slice)
      : rehearsal_(rehearsal), step_(step), state_(step), plan_{.slice = slice} {
    for (const Program& program : rehearsal.programs) {
      std::optional<Graph> compiled = as_compiled(program.graph, *slice.chip);
      std::optional<Lifetimes> lifetimes = compiled ? lifetimes_of(program, *compiled) : std::nullopt;
      if (!compiled || !lifetimes) throw InputError(fmt::format("the graph of {} is too large to plan", program.name));
      memories_.emplace_back(std::move(*compiled), std::move(*lifetimes), state_, &program == &step, slice.devices);
    }
  }

  ScriptPlan plan() {
    add_moments();
    plan_.step = step_.name;
    plan_.has_gradients = has_gradients(step_);
    plan_.is_unrolled = plan_.has_gradients && is_unrolled(step_memory().graph());
    plan_.used_device_count = step_.device_count;
    plan_.step_flops = flops_of(step_);
    plan_.least_computing_seconds = least_computing_seconds(step_memory().graph(), *plan_.slice.chip);
    plan_.least_reading_seconds =
        priced_on(Rates::of_device(*plan_.slice.chip), {.runs = 1, .bytes = plan_.step_arguments_bytes}).memory_seconds;
    plan_.facts = facts_of_step();
    plan_.replicated = replicated_state(step_, state_);
    plan_.exchanges = exchanges_of(step_memory().graph(), step_.mesh);
    plan_.unmodelled = unmodelled_ops(rehearsal_);
    // The first call often has a program of its own.
    for (const Program& program : rehearsal_.programs) {
      const bool is_same = program.name == step_.name && has_gradients(program) == plan_.has_gradients;
      plan_.step_count += is_same ? program.call_count : 0;
    }
    plan_.end = rehearsal_.end;
    plan_.kernels_without_cost = kernels_without_cost(rehearsal_, step_);
    add_host_bytes();
    add_time();
    if (!plan_.fits_devices()) add_changes();
    add_largest_batch();
    return std::move(plan_);
  }

 private:
  Alteration unaltered() const { return {.devices = plan_.slice.devices}; }
  size_t step_index() const { return static_cast<size_t>(&step_ - rehearsal_.programs.data()); }
  const ProgramMemory& step_memory() const { return memories_[step_index()]; }

  InputFacts facts_of_step() const {
    InputSummary input{.path = "the graph of " + step_.name, .kind = "hlo"};
    ModuleReducer reducer(input, plan_.slice.chip);
    reducer.add(step_.graph, &step_memory().graph());
    SourceFacts facts{.source = {.path = input.path}};
    reducer.finish(facts);
    if (facts.graphs) {
      facts.graphs->device = plan_.slice.chip->name;
      ModuleFacts& module = facts.graphs->modules.front();
      module.device_count = step_.device_count;
      // The file is gone by the time that anyone reads of it.
      for (OpCost& op : module.ops) op.evidence.line = 0;
    }
    facts.software |= kJax | (plan_.slice.chip->is_tpu() ? Software{} : kGpu);
    return {{input}, {std::move(facts)}};
  }

  void add_time() {
    const std::optional<GraphFacts>& graphs = plan_.facts.sources.front().graphs;
    if (graphs) ops_ = graphs->modules.front().ops;
    for (const auto& [index, calls] : companions_of(rehearsal_, step_index())) {
      plan_.companions.push_back(rehearsal_.programs[index].name);
      for (OpCost& op : op_costs(memories_[index].graph(), rehearsal_.programs[index].graph)) {
        op.runs *= calls;
        op.evidence = {.path = "the graph of " + rehearsal_.programs[index].name, .text = op.evidence.text};
        ops_.push_back(std::move(op));
      }
    }
    plan_.batch = state_.batch();
    plan_.costs = squeezed_step(ops_, plan_.slice, step_.device_count, plan_.total_bytes());
    plan_.costs.function = step_.name;
    plan_.costs.has_gradients = plan_.has_gradients;
    plan_.time = time_of(plan_.costs, *plan_.slice.chip, plan_.least_step_seconds());
    plan_.time.utilization *= step_.device_count / plan_.slice.devices;
  }

  void add_largest_batch() {
    constexpr double kMostGrowth = 1024;
    const double rows = plan_.batch.device_rows;
    if (rows == 0) return;
    const auto bytes_with = [&](double more) {
      return total_bytes({.batch_share = more / rows, .devices = plan_.slice.devices});
    };
    const auto holds = [&](double more) {
      return plan_.slice.holds_on_host(plan_.host_bytes * more / rows) && plan_.surely_holds(bytes_with(more));
    };
    double most = 0;
    double too_many = rows;
    while (too_many <= kMostGrowth * rows && holds(too_many)) most = std::exchange(too_many, 2 * too_many);
    const bool is_limit = too_many <= kMostGrowth * rows;
    while (is_limit && too_many - most > 1) {
      const double middle = std::floor((most + too_many) / 2);
      (holds(middle) ? most : too_many) = middle;
    }
    const double bytes = bytes_with(most);
    plan_.largest_batch = {
        plan_.batch.rows * most / rows, bytes,
        squeezed_step(with_batch_scaled(ops_, most / rows), plan_.slice, step_.device_count, bytes).step_seconds,
        is_limit};
  }

  void add_moments() {
    for (size_t index = 0; index < memories_.size(); ++index) {
      const Program& program = rehearsal_.programs[index];
      MemoryMoment& moment = plan_.moments.emplace_back(memories_[index].breakdown());
      moment.function = program.name;
      moment.site = {program.others.file, program.others.line};
      moment.total_bytes += program.others.bytes;
      moment.parts.push_back({"other arrays that are alive", program.others.bytes});
      if (&program == &step_) plan_.step_arguments_bytes = moment.arguments_bytes;
    }
    if (const Rehearsal::Holding& held = rehearsal_.outside_programs; held.bytes > 0) {
      plan_.moments.push_back({.site = {held.file, held.line},
                               .total_bytes = held.bytes,
                               .parts = {{"arrays that are alive", held.bytes}}});
    }
    std::ranges::stable_sort(plan_.moments, std::greater<>(), &MemoryMoment::total_bytes);
    // A call that compiles several programs is listed with its largest.
    std::set<std::tuple<std::string, std::string, int64_t>> seen;
    std::vector<MemoryMoment> distinct;
    for (MemoryMoment& moment : plan_.moments) {
      if (seen.emplace(moment.function, moment.site.file, moment.site.line).second)
        distinct.push_back(std::move(moment));
    }
    plan_.moments = std::move(distinct);
  }

  void add_host_bytes() {
    double most = rehearsal_.outside_programs.host_bytes;
    for (size_t index = 0; index < memories_.size(); ++index)
      most = std::max(most, memories_[index].host_bytes() + rehearsal_.programs[index].others.host_bytes);
    plan_.host_bytes = most * std::min(step_.device_count, plan_.slice.devices_of_a_host());
  }

  // Of arrays that are no argument, up to `state_bytes` are the state. The rest were made before it was spread out.
  double altered_holding(double bytes, double state_bytes, const Alteration& alteration) const {
    const double state = std::min(bytes, state_bytes);
    return state * ratio(step_memory().state_bytes(alteration), step_memory().state_bytes(unaltered())) +
           (bytes - state) / (alteration.shards ? alteration.devices : 1);
  }

  double total_bytes(const Alteration& alteration) const {
    const double state_bytes = step_memory().state_bytes(unaltered());
    double most = altered_holding(rehearsal_.outside_programs.bytes, state_bytes, alteration);
    for (size_t index = 0; index < memories_.size(); ++index) {
      const Program& program = rehearsal_.programs[index];
      Alteration own = alteration;
      own.donates &= program.call_count > 1 || &program == &step_;
      most =
          std::max(most, memories_[index].total_bytes(own) +
                             altered_holding(program.others.bytes, &program == &step_ ? 0 : state_bytes, alteration));
    }
    return most;
  }

  // A batch is halved, and then a slice doubled, until that is enough or can go no further.
  std::optional<ScriptChange> least_change(const std::vector<MemoryChange>& kinds) const {
    using enum MemoryChange;
    const auto has = [&](MemoryChange kind) { return std::ranges::count(kinds, kind) > 0; };
    Alteration alteration{has(kDonate), has(kShardState), has(kRemat), has(kLowerPrecision), 1, plan_.slice.devices};
    Slice slice = plan_.slice;
    const auto halve_batch = [&] {
      const double rows = state_.batch().device_rows * alteration.batch_share;
      if (rows == 0 || std::fmod(rows, 2) != 0) return false;
      alteration.batch_share /= 2;
      return true;
    };
    const auto enlarge_slice = [&] {
      const std::optional<Slice> larger = slice.next_larger();
      slice = larger.value_or(slice);
      alteration.devices = slice.devices;
      return larger.has_value();
    };
    const auto outcome = [&] {
      const double growth = alteration.batch_share * slice.devices / plan_.slice.devices;
      return ScriptChange{kinds, total_bytes(alteration), state_.batch().rows * growth, slice};
    };
    if ((has(kSmallerBatch) && !halve_batch()) || (has(kLargerSlice) && !enlarge_slice())) return std::nullopt;
    ScriptChange change = outcome();
    while (has(kSmallerBatch) && !plan_.surely_holds(change.total_bytes) && halve_batch()) change = outcome();
    while (has(kLargerSlice) && !plan_.surely_holds(change.total_bytes) && enlarge_slice()) {
      ScriptChange larger = outcome();
      if (larger.total_bytes > (1 - kSmallestGainShare) * change.total_bytes) break;
      change = std::move(larger);
    }
    return change;
  }

  void add_changes() {
    using enum MemoryChange;
    std::vector<MemoryChange> kinds = {kDonate, kShardState, kRemat, kSmallerBatch, kLowerPrecision, kLargerSlice};
    if (std::ranges::any_of(step_.graph.origins, [](const OpOrigin& origin) { return is_recomputed(origin.op_name); }))
      std::erase(kinds, kRemat);
    std::vector<double> alone;
    for (const MemoryChange kind : kinds) {
      const std::optional<ScriptChange> change = least_change({kind});
      alone.push_back(change ? change->total_bytes : plan_.total_bytes());
      keep_if_it_gains(change, plan_.total_bytes());
    }
    if (plan_.surely_holds(std::ranges::min(alone))) return;
    for (size_t second = 1; second < kinds.size(); ++second) {
      for (size_t first = 0; first < second; ++first)
        keep_if_it_gains(least_change({kinds[first], kinds[second]}), std::min(alone[first], alone[second]));
    }
  }

  void keep_if_it_gains(const std::optional<ScriptChange>& change, double bytes_without) {
    if (change && change->total_bytes < (1 - kSmallestGainShare) * bytes_without) plan_.changes.push_back(*change);
  }

  const Rehearsal& rehearsal_;
  const Program& step_;
  ModelState state_;
  ScriptPlan plan_;
  std::vector<ProgramMemory> memories_;  // By program.
  std::vector<OpCost> ops_;              // Of a whole step.
};

}  // namespace

std::optional<ScriptPlan> plan_script(const Rehearsal& rehearsal, const Slice& slice) {
  const Program* step = find_step(rehearsal);
  return step == nullptr ? std::nullopt : std::optional(ScriptPlanner(rehearsal, *step, slice).plan());
}

}  // namespace xla_doctor
