#include "analysis/plan/sweep.h"

#include <fmt/format.h>
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "analysis/plan/step_time.h"
#include "base/units.h"

namespace xla_doctor {
namespace {

using Basis = Candidate::Basis;

// Two rehearsals find the line, and two more its best point.
constexpr size_t kMostRehearsals = 4;
constexpr size_t kMostRejectionsInARow = 8;
// An interpolated speed may be this much too low.
constexpr double kInterpolationDoubt = 0.05;

bool is_whole(double number) { return std::abs(number - std::round(number)) < 1e-6; }

// A step that makes its own batch shows its size only by its work.
double size_of(const Candidate& one) { return one.batch.rows > 0 ? one.batch.rows : one.useful_flops; }

// The least number of which the script seems to take only multiples.
double accepted_step(const std::vector<Sweep::Point>& accepted, const std::vector<Sweep::Point>& rejected) {
  constexpr int64_t kLargestStep = 4096;
  int64_t common = 0;
  for (const Sweep::Point& point : accepted)
    common = is_whole(point.value) ? std::gcd(common, std::llround(point.value)) : 1;
  const auto unexplained = [&](int64_t step) {
    return std::ranges::count_if(
        rejected, [&](const Sweep::Point& point) { return is_whole(point.value / static_cast<double>(step)); });
  };
  int64_t step = 1;
  while (step < std::min(common, kLargestStep) && (common % step != 0 || unexplained(step) > unexplained(common)))
    ++step;
  return static_cast<double>(step);
}

// `low` and `high` were rehearsed.
void interpolate_between(const Candidate& low, double low_value, const Candidate& high, double high_value, double value,
                         Candidate& one) {
  const double share = (value - low_value) / (high_value - low_value);
  // Nothing shrinks faster than the batch, or as the batch grows.
  const auto between = [&](double at_low, double at_high) {
    return std::max(std::lerp(at_low, at_high, share),
                    value > high_value ? at_high : at_low * std::min(1.0, value / low_value));
  };
  const double growth = value / low_value;
  one.basis = Basis::kInterpolated;
  one.batch = {low.batch.rows * growth, low.batch.device_rows * growth, low.batch.elements * growth,
               low.batch.has_tokens};
  one.useful_flops = low.useful_flops * growth;
  one.total_bytes = between(low.total_bytes, high.total_bytes);
  one.host_bytes = between(low.host_bytes, high.host_bytes);
  std::tie(one.total, one.error) = std::tie(high.total, high.error);
  const auto squeeze = [](const Candidate& of) { return squeeze_factor(of.total_bytes, of.slice); };
  for (const auto seconds : {&StepTime::seconds, &StepTime::high_seconds})
    one.time.*seconds = squeeze(one) * between(low.time.*seconds / squeeze(low), high.time.*seconds / squeeze(high));
  one.time.low_seconds = between(low.time.low_seconds, high.time.low_seconds);
  one.time.utilization = ratio(one.useful_flops, one.time.seconds * one.slice.peak_flops());
}

}  // namespace

Sweep::Sweep(std::vector<Point> points, std::span<Candidate> candidates)
    : points_(std::move(points)), candidates_(candidates) {
  std::ranges::sort(points_, {}, &Point::value);
}

std::vector<Sweep::Point> Sweep::with_basis(Basis basis) const {
  std::vector<Point> some;
  std::ranges::copy_if(points_, std::back_inserter(some), [&](const Point& point) { return at(point).basis == basis; });
  return some;
}

size_t Sweep::tried_count() const { return with_basis(Basis::kRehearsed).size() + with_basis(Basis::kRejected).size(); }

bool Sweep::needs_all(const std::vector<Point>& rehearsed) const {
  const auto is_out_of_proportion = [&](const Point& point) {
    const Point& first = rehearsed.front();
    return std::abs(ratio(size_of(at(point)) / point.value, size_of(at(first)) / first.value) - 1) > 0.01;
  };
  return points_.size() < kMostRehearsals || std::ranges::any_of(rehearsed, is_out_of_proportion);
}

bool Sweep::divides_like(const Point& rehearsed, const Point& point) const {
  return is_whole(at(rehearsed).batch.device_rows * point.value / rehearsed.value);
}

std::string Sweep::objection_to(const Point& point, double step, const std::vector<Point>& rehearsed,
                                const std::vector<Point>& rejected) const {
  if (rehearsed.empty()) return rejected.size() >= kMostRejectionsInARow ? "the script rejects others like it" : "";
  const Batch& batch = at(rehearsed.front()).batch;
  if (rehearsed.size() > 1 && !divides_like(rehearsed.front(), point))
    return fmt::format("its batch does not divide among {}", counted(batch.rows / batch.device_rows, "device"));
  const auto is_multiple = [&](const Point& one) { return is_whole(one.value / step); };
  for (const Point& bad : rejected) {
    const bool is_beyond = (rehearsed.back().value < bad.value && bad.value < point.value) ||
                           (point.value < bad.value && bad.value < rehearsed.front().value);
    if (is_multiple(bad) ? is_beyond : !is_multiple(point)) return fmt::format("the script rejects {:g}", bad.value);
  }
  return "";
}

void Sweep::interpolate() {
  const std::vector<Point> rehearsed = with_basis(Basis::kRehearsed);
  const std::vector<Point> rejected = with_basis(Basis::kRejected);
  const bool tries_all = needs_all(rehearsed);
  const double step = tries_all ? 1 : accepted_step(rehearsed, rejected);
  for (const Point& point : points_) {
    Candidate& one = at(point);
    if (one.basis == Basis::kRehearsed || one.basis == Basis::kRejected) continue;
    one.basis = Basis::kUntried;
    one.reason = tries_all ? "" : objection_to(point, step, rehearsed, rejected);
    if (tries_all || rehearsed.size() < 2 || !one.reason.empty()) continue;
    const auto high =
        std::ranges::lower_bound(rehearsed.begin() + 1, rehearsed.end() - 1, point.value, {}, &Point::value);
    interpolate_between(at(high[-1]), high[-1].value, at(*high), high->value, point.value, one);
  }
}

// One that all devices can share, or else a round one.
std::optional<size_t> Sweep::first_try(const std::vector<Point>& open) const {
  const auto is_shared = [&](const Point& point) { return is_whole(point.value / at(point).slice.devices); };
  const auto shared = std::ranges::find_if(open, is_shared);
  if (tried_count() == 0 && shared != open.end()) return shared->candidate;
  if (tried_count() <= 1) return open.front().candidate;
  return std::ranges::max(
             open, {},
             [](const Point& point) { return std::countr_zero(static_cast<uint64_t>(std::ceil(point.value))); })
      .candidate;
}

// Where the first plan expects memory to run out. Below one that was rejected, halfway there.
std::optional<size_t> Sweep::second_try(const Point& first, const std::vector<Point>& open) const {
  const Candidate& known = at(first);
  const double growth =
      known.batch.rows > 0 ? known.largest_rows / known.batch.rows : known.slice.usable_bytes() / known.total_bytes;
  const double reach = tried_count() > 1 ? (first.value + open.back().value) / 2 : open.back().value;
  const double wanted = std::min(first.value * growth, reach);
  const auto unlikeliness = [&](const Point& point) {
    return std::pair(!divides_like(first, point), std::abs(point.value - wanted));
  };
  return std::ranges::min(open, {}, unlikeliness).candidate;
}

std::optional<size_t> Sweep::next(double speed_to_beat, const std::vector<size_t>& running) const {
  const auto is_running = [&](const Point& point) { return std::ranges::count(running, point.candidate) > 0; };
  const std::vector<Point> rehearsed = with_basis(Basis::kRehearsed);
  std::vector<Point> open = with_basis(Basis::kUntried);
  std::erase_if(open, [&](const Point& point) { return is_running(point) || !at(point).reason.empty(); });
  if (needs_all(rehearsed)) return open.empty() ? std::nullopt : std::optional(open.front().candidate);
  if (std::ranges::any_of(points_, is_running) || rehearsed.size() >= kMostRehearsals) return std::nullopt;
  if (rehearsed.size() < 2) {
    if (open.empty()) return std::nullopt;
    return rehearsed.empty() ? first_try(open) : second_try(rehearsed.front(), open);
  }
  const Point best =
      std::ranges::max(points_, {}, [&](const Point& point) { return at(point).fits() ? at(point).speed : 0; });
  const bool could_win = at(best).basis == Basis::kInterpolated && at(best).fits() &&
                         at(best).speed * (1 + kInterpolationDoubt) > speed_to_beat;
  return could_win ? std::optional(best.candidate) : std::nullopt;
}

}  // namespace xla_doctor
