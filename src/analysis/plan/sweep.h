#pragma once

#include <optional>
#include <span>
#include <vector>

#include "facts/candidate.h"

namespace xla_doctor {

// Candidates that differ only in one number. If that turns out to be the batch, a few rehearsals stand for them all.
class Sweep {
 public:
  struct Point {
    double value;  // Positive. 0 where no knob is a number.
    size_t candidate;
  };

  Sweep(std::vector<Point> points, std::span<Candidate> candidates);

  // Gives figures to those that its rehearsals tell of, and a reason to those that they rule out.
  void interpolate();

  // The candidate to rehearse next, if one could beat `speed_to_beat`. `running` are being rehearsed.
  std::optional<size_t> next(double speed_to_beat, const std::vector<size_t>& running) const;

  // Those with a rehearsal.
  size_t tried_count() const;

 private:
  Candidate& at(const Point& point) const { return candidates_[point.candidate]; }
  std::vector<Point> with_basis(Candidate::Basis basis) const;
  bool needs_all(const std::vector<Point>& rehearsed) const;
  bool divides_like(const Point& rehearsed, const Point& point) const;
  std::string objection_to(const Point& point, double step, const std::vector<Point>& rehearsed,
                           const std::vector<Point>& rejected) const;
  std::optional<size_t> first_try(const std::vector<Point>& open) const;
  std::optional<size_t> second_try(const Point& first, const std::vector<Point>& open) const;

  std::vector<Point> points_;  // In rising order.
  std::span<Candidate> candidates_;
};

}  // namespace xla_doctor
