#include "analysis/plan/program_memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "analysis/graph/graph_quotes.h"
#include "analysis/graph/peak_memory.h"
#include "analysis/graph/scopes.h"
#include "analysis/plan/recomputation.h"

namespace xla_doctor {
namespace {

std::vector<NamedBytes> largest_first(const std::map<std::string, double>& sums) {
  std::vector<NamedBytes> all;
  all.reserve(sums.size());
  for (const auto& [name, bytes] : sums) all.push_back({name, bytes});
  std::ranges::stable_sort(all, std::greater<>(), &NamedBytes::bytes);
  return all;
}

// The time of the first product that belongs to the backward pass.
uint32_t start_of_backward(const Graph& graph, const Lifetimes& lifetimes) {
  for (const Buffer& buffer : lifetimes.buffers) {
    const Instruction& instruction = graph.computations[buffer.computation].instructions[buffer.instruction];
    if (graph.kind(instruction) == OpKind::kContraction && is_backward(graph.origins[instruction.origin].op_name))
      return buffer.start;
  }
  return UINT32_MAX;
}

}  // namespace

ProgramMemory::ProgramMemory(Graph graph, Lifetimes lifetimes, const ModelState& state, bool is_step,
                             double slice_devices)
    : graph_(std::move(graph)), lifetimes_(std::move(lifetimes)), state_(state), slice_devices_(slice_devices) {
  find_roles(is_step);
}

const Shape* ProgramMemory::shape_of(Id buffer) const {
  const std::optional<Shape>& shape = graph_.types[lifetimes_.buffers[buffer].type].array;
  return shape ? &*shape : nullptr;
}

void ProgramMemory::find_roles(bool is_step) {
  const uint32_t backward = start_of_backward(graph_, lifetimes_);
  for (Id id = 0; id < lifetimes_.buffers.size(); ++id) {
    const Buffer& buffer = lifetimes_.buffers[id];
    const Computation& computation = graph_.computations[buffer.computation];
    const Instruction& instruction = computation.instructions[buffer.instruction];
    const Shape* shape = shape_of(id);
    const bool is_kept =
        buffer.start < backward && backward <= buffer.end && !is_backward(graph_.origins[instruction.origin].op_name);
    if (is_kept && buffer.start > 0 && shape != nullptr && !buffer.is_on_host) kept_.push_back(id);
    // An activation can have a weight's shape by chance.
    const bool is_forward_product = is_kept && graph_.kind(instruction) == OpKind::kContraction;
    const bool is_of_weights = shape != nullptr && !is_forward_product &&
                               (state_.shards_of_array_like(*shape) || state_.has_piece_like(*shape));
    roles_.push_back(is_of_weights ? Role::kOfWeights : is_kept ? Role::kKept : Role::kScratch);
  }
  for (size_t number = 0; number < lifetimes_.arguments.size(); ++number) {
    for (const Id id : lifetimes_.arguments[number]) {
      const bool is_state = is_step ? state_.holds_argument(number) : roles_[id] == Role::kOfWeights;
      roles_[id] = is_state ? Role::kState : Role::kBatch;
      takes_batch_ |= !is_state && shape_of(id) != nullptr && state_.batch().device_rows > 0 &&
                      state_.rows_of(*shape_of(id)) == state_.batch().device_rows;
    }
  }
}

double ProgramMemory::share_of(Id buffer, const Alteration& alteration) const {
  const Shape* shape = shape_of(buffer);
  if (shape == nullptr) return 1;
  if (roles_[buffer] == Role::kState || roles_[buffer] == Role::kOfWeights) {
    const std::optional<double> shards = state_.shards_of_array_like(*shape);
    const bool follows_slice = shards == slice_devices_ && slice_devices_ > 1;
    return shards && (alteration.shards || follows_slice) ? *shards / alteration.devices : 1;
  }
  // Losses and norms stay in f32 under mixed precision, so only what is kept is counted as narrower.
  const bool is_narrowed = alteration.narrows && roles_[buffer] == Role::kKept && shape->type == "f32";
  return (takes_batch_ ? alteration.batch_share : 1) * (is_narrowed ? 0.5 : 1);
}

double ProgramMemory::state_bytes(const Alteration& alteration) const {
  double bytes = 0;
  for (Id id = 0; id < roles_.size(); ++id)
    bytes += roles_[id] == Role::kState && !lifetimes_.buffers[id].is_on_host
                 ? graph_.types[lifetimes_.buffers[id].type].bytes * share_of(id, alteration)
                 : 0;
  return bytes;
}

double ProgramMemory::host_bytes() const {
  if (std::ranges::none_of(lifetimes_.buffers, &Buffer::is_on_host)) return 0;
  Lifetimes of_host = lifetimes_;
  for (Buffer& buffer : of_host.buffers) buffer.is_on_host = !buffer.is_on_host;
  return find_peak(graph_, std::move(of_host), graph_.donations).memory.peak_bytes;
}

double ProgramMemory::total_bytes(const Alteration& alteration) const {
  Lifetimes lifetimes = lifetimes_;
  for (Id id = 0; id < roles_.size(); ++id) lifetimes.buffers[id].share = static_cast<float>(share_of(id, alteration));
  if (alteration.rematerializes) recompute_layers(graph_, kept_, lifetimes);
  std::vector<Donation> donations = graph_.donations;
  if (alteration.donates) {
    donations.clear();
    for (size_t number = 0; number < lifetimes.arguments.size(); ++number) {
      const std::vector<Id>& leaves = lifetimes.arguments[number];
      if (leaves.size() == 1 && roles_[leaves.front()] == Role::kState) donations.push_back({number});
    }
  }
  // Newly sharded weights are gathered again, one at a time.
  const bool gathers = alteration.shards && state_bytes(alteration) < state_bytes({.devices = alteration.devices});
  return find_peak(graph_, std::move(lifetimes), donations).memory.peak_bytes +
         (gathers ? state_.largest_piece_bytes() : 0);
}

MemoryMoment ProgramMemory::breakdown() const {
  const Peak peak = find_peak(graph_, lifetimes_, graph_.donations);
  const MemoryReport& report = peak.memory.report;
  std::map<Role, double> by_role;
  std::map<std::string, double> by_layer;
  std::map<std::string, double> by_line;
  for (const Id id : peak.temporaries) {
    const Buffer& buffer = lifetimes_.buffers[id];
    const Allocation array =
        allocation_of(graph_, graph_.computations[buffer.computation], buffer.instruction, buffer.type);
    by_role[roles_[id]] += array.bytes;
    by_layer[layer_of(array.op_name)] += array.bytes;
    by_line[array.site ? fmt::format("{}:{}", last_part(array.site.file, '/'), array.site.line) : ""] += array.bytes;
  }
  const double arguments = report.arguments_bytes.value_or(0);
  const double state = state_bytes({.devices = slice_devices_});
  return {
      .total_bytes = peak.memory.peak_bytes,
      .arguments_bytes = arguments,
      .parts = {{"weights and optimizer state", state},
                {"batch and other arguments", arguments - state},
                {"results that reuse no argument", report.output_bytes.value_or(0) - report.shared_bytes.value_or(0)},
                {"activations kept for the backward pass", by_role[Role::kKept]},
                {"gradients and copies of weights", by_role[Role::kOfWeights]},
                {"other temporaries", by_role[Role::kScratch]}},
      .layers = largest_first(by_layer),
      .lines = largest_first(by_line)};
}

}  // namespace xla_doctor
