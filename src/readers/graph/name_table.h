#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "model/graph.h"

namespace xla_doctor {

// Finds an instruction by its name. At eight bytes a slot it is a third the size of a standard map, which alone
// would outweigh the text of a large module. Its slots are in no cache, so names go in only once a search fails, and
// then many at a time.
class NameTable {
 public:
  // Ids count up from 0.
  void add(Id id, std::string_view name) { latest_tags_[id % kLatestCount] = tag_of(name); }

  Id find_nearby(const Computation& computation, std::string_view name) const {
    const uint32_t tag = tag_of(name);
    for (Id id = computation.size(), end = id - std::min(id, kLatestCount); id-- > end;) {
      if (latest_tags_[id % kLatestCount] == tag && computation.name_of(id) == name) return id;
    }
    return kNoId;
  }

  Id find(const Computation& computation, std::string_view name) {
    Id id = find_nearby(computation, name);
    if (id == kNoId && count_ > 0) id = slots_[position(computation, name, tag_of(name))].id;
    if (id != kNoId || count_ + kLatestCount >= computation.size()) return id;
    take_in_the_rest(computation);
    return slots_[position(computation, name, tag_of(name))].id;
  }

 private:
  static constexpr Id kLatestCount = 16;

  struct Slot {
    uint32_t tag = 0;
    Id id = kNoId;
  };

  static uint32_t tag_of(std::string_view name) { return static_cast<uint32_t>(hash_text(name)); }

  size_t position(const Computation& computation, std::string_view name, uint32_t tag) const {
    size_t at = tag & (slots_.size() - 1);
    while (slots_[at].id != kNoId && (slots_[at].tag != tag || computation.name_of(slots_[at].id) != name)) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return at;
  }

  void take_in_the_rest(const Computation& computation) {
    if (const size_t size = std::bit_ceil(size_t{2} * computation.size()); size > slots_.size()) grow(size);
    for (; count_ < computation.size(); ++count_) {
      if (const Id later = count_ + kLatestCount; later < computation.size())
        __builtin_prefetch(&slots_[tag_of(computation.name_of(later)) & (slots_.size() - 1)], 1);
      const std::string_view name = computation.name_of(count_);
      const uint32_t tag = tag_of(name);
      slots_[position(computation, name, tag)] = {tag, count_};
    }
  }

  void grow(size_t size) {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(size))) {
      if (slot.id == kNoId) continue;
      size_t at = slot.tag & (slots_.size() - 1);
      while (slots_[at].id != kNoId) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = slot;
    }
  }

  std::array<uint32_t, kLatestCount> latest_tags_{};
  std::vector<Slot> slots_;
  Id count_ = 0;  // The instructions below it are in the slots.
};

}  // namespace xla_doctor
