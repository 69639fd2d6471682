#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "facts/script_plan.h"
#include "model/rehearsal.h"

namespace xla_doctor {

// A step's weights and optimizer state. Its other arguments are the batch.
class ModelState {
 public:
  explicit ModelState(const Rehearsal::Program& step);

  bool holds_argument(size_t number) const { return number < is_state_.size() && is_state_[number]; }
  double shards_of(const Rehearsal::Argument& argument) const { return is_pmapped_ ? 1 : argument.shards; }
  // Of the part of the state that has this shape on one device, as its gradient and its update do too.
  std::optional<double> shards_of_array_like(const Shape& shape) const;
  // Whether it has the shape of one layer of a stack, or of a weight that was gathered from its shards.
  bool has_piece_like(const Shape& shape) const;

  const Batch& batch() const { return batch_; }
  // If it is a batch on one device.
  double rows_of(const Shape& shape) const;
  // The largest weight, or layer of a stack of them, that is in use at once.
  double largest_piece_bytes() const { return largest_piece_bytes_; }

 private:
  using Sizes = std::vector<int64_t>;

  void find_batch(const Rehearsal::Program& step);
  void add(const Shape& shard, const Rehearsal::Argument& argument, const std::vector<double>& trips);

  std::vector<bool> is_state_;
  bool is_pmapped_ = false;
  std::map<Sizes, double> arrays_;
  std::set<Sizes> pieces_;
  Batch batch_;
  double largest_piece_bytes_ = 0;
};

}  // namespace xla_doctor
