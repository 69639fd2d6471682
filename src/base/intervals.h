#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace xla_doctor {

struct Interval {
  int64_t start = 0;
  int64_t end = 0;

  int64_t length() const { return end - start; }
};

// A union of intervals. Adding them in order of start costs no sorting, and no memory where they touch.
class IntervalSet {
 public:
  void add(Interval interval) {
    if (!parts_.empty() && interval.start >= parts_.back().start && interval.start <= parts_.back().end) {
      parts_.back().end = std::max(parts_.back().end, interval.end);
      return;
    }
    is_ordered_ &= parts_.empty() || interval.start > parts_.back().end;
    parts_.push_back(interval);
  }

  void add(const IntervalSet& other) {
    for (const Interval& part : other.parts_) add(part);
  }

  // Disjoint and in order.
  const std::vector<Interval>& parts() {
    if (!is_ordered_) {
      std::vector<Interval> unordered = std::move(parts_);
      std::ranges::sort(unordered, {}, &Interval::start);
      *this = {};
      for (const Interval& part : unordered) add(part);
    }
    return parts_;
  }

  int64_t length() {
    int64_t total = 0;
    for (const Interval& part : parts()) total += part.length();
    return total;
  }

  // Visits what lies inside `window` of each part.
  template <typename Visit>
  void for_each_in(Interval window, Visit visit) {
    const std::vector<Interval>& all = parts();
    auto part =
        std::partition_point(all.begin(), all.end(), [&](const Interval& one) { return one.end <= window.start; });
    for (; part != all.end() && part->start < window.end; ++part)
      visit(Interval{std::max(part->start, window.start), std::min(part->end, window.end)});
  }

  int64_t overlap(Interval window) {
    int64_t total = 0;
    for_each_in(window, [&](Interval part) { total += part.length(); });
    return total;
  }

  int64_t overlap(IntervalSet& other) {
    int64_t total = 0;
    for (const Interval& part : other.parts()) total += overlap(part);
    return total;
  }

 private:
  std::vector<Interval> parts_;
  bool is_ordered_ = true;
};

}  // namespace xla_doctor
