#include "analysis/plan/model_state.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "analysis/cost/trips.h"

namespace xla_doctor {
namespace {

const ValueType& parameter_type(const Graph& graph, size_t number) {
  const Computation& entry = graph.computations[graph.entry];
  return graph.type(entry.instructions[entry.parameters[number]]);
}

bool is_index(const Shape& shape) { return is_one_of(shape.type, {"s32", "u32", "s64", "u16"}); }

}  // namespace

ModelState::ModelState(const Rehearsal::Program& step) {
  const Graph& graph = step.graph;
  is_state_.assign(std::min(step.arguments.size(), graph.computations[graph.entry].parameters.size()), true);
  // pmap gives every argument a first axis of devices, and so a copy of the weights to each.
  is_pmapped_ = step.device_count > 1 && std::ranges::all_of(step.arguments, [&](const Rehearsal::Argument& argument) {
                  return argument.shards == step.device_count && !argument.dimensions.empty() &&
                         static_cast<double>(argument.dimensions.front()) == step.device_count;
                });
  find_batch(step);
  const std::vector<double> trips = all_trip_counts(graph);
  for (size_t number = 0; number < is_state_.size(); ++number) {
    const std::optional<Shape>& shard = parameter_type(graph, number).array;
    if (is_state_[number] && shard) add(*shard, step.arguments[number], trips);
  }
}

// Names tell nothing under NNX or Equinox. A batch is not returned, as trained weights are, and all its arrays have one
// number of rows: that of its tokens or labels, or else of the last argument.
void ModelState::find_batch(const Rehearsal::Program& step) {
  const Graph& graph = step.graph;
  const Computation& entry = graph.computations[graph.entry];
  std::multiset<uint64_t> returned;
  for (const Id leaf : graph.type(entry.instructions[entry.root]).leaves) returned.insert(graph.types[leaf].hash);
  std::vector<std::pair<size_t, double>> candidates;
  bool has_integers = false;
  for (size_t number = 0; number < is_state_.size(); ++number) {
    const ValueType& type = parameter_type(graph, number);
    if (const auto output = returned.find(type.hash); output != returned.end()) {
      returned.erase(output);
      continue;
    }
    const std::vector<int64_t>& whole = step.arguments[number].dimensions;
    if (!type.array || rows_of(*type.array) == 0 || whole.size() != type.array->dimensions.size()) continue;
    if (type.array->type == "u32" && type.array->element_count() == 2) continue;  // A random key.
    const double rows = is_pmapped_ ? rows_of(*type.array) * step.device_count : static_cast<double>(whole.front());
    candidates.emplace_back(number, rows);
    const bool is_integer = is_index(*type.array);
    if (has_integers && !is_integer) continue;
    has_integers = is_integer;
    batch_.rows = rows;
    batch_.device_rows = rows_of(*type.array);
  }
  for (const auto& [number, rows] : candidates) {
    is_state_[number] = rows != batch_.rows;
    const std::vector<int64_t>& whole = step.arguments[number].dimensions;
    const double elements = std::accumulate(
        whole.begin(), whole.end(), 1.0, [](double count, int64_t size) { return count * static_cast<double>(size); });
    const Shape* shard = graph.shape(entry.instructions[entry.parameters[number]].type);
    if (is_state_[number] || shard == nullptr || shard->type == "pred" || elements < batch_.elements) continue;
    batch_.has_tokens = (is_index(*shard) && elements > rows) || (batch_.has_tokens && elements == batch_.elements);
    batch_.elements = elements;
  }
}

double ModelState::rows_of(const Shape& shape) const {
  const size_t axis = is_pmapped_ ? 1 : 0;
  return axis < shape.dimensions.size() ? static_cast<double>(shape.dimensions[axis]) : 0;
}

void ModelState::add(const Shape& shard, const Rehearsal::Argument& argument, const std::vector<double>& trips) {
  const double shards = shards_of(argument);
  const std::span<const int64_t> whole(argument.dimensions);
  const bool is_stack = whole.size() >= 2 && shard.dimensions.size() >= 2 &&
                        std::ranges::count(trips, static_cast<double>(whole.front())) > 0;
  arrays_.try_emplace(unordered_sizes(shard.dimensions), shards);
  if (!is_pmapped_) pieces_.insert(unordered_sizes(whole));
  if (is_stack) {
    pieces_.insert(unordered_sizes(whole.subspan(1)));
    pieces_.insert(unordered_sizes(std::span(shard.dimensions).subspan(1)));
  }
  largest_piece_bytes_ =
      std::max(largest_piece_bytes_, shard.data_bytes() / static_cast<double>(is_stack ? whole.front() : 1));
}

std::optional<double> ModelState::shards_of_array_like(const Shape& shape) const {
  const auto found = arrays_.find(unordered_sizes(shape.dimensions));
  return found == arrays_.end() ? std::nullopt : std::optional(found->second);
}

bool ModelState::has_piece_like(const Shape& shape) const {
  return pieces_.contains(unordered_sizes(shape.dimensions));
}

}  // namespace xla_doctor
