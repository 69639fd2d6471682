#include "analysis/plan/candidate_search.h"

#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/scanner.h"
#include "base/text.h"
#include "base/units.h"

namespace xla_doctor {
namespace {

using Basis = Candidate::Basis;

// 0 if it is anything but a positive number.
double amount_in(const std::string& value) {
  Scanner scanner(value);
  const double number = scanner.number().value_or(0);
  return scanner.done() && number > 0 && number < 1e15 ? number : 0;
}

// The likeliest to be the batch. Rehearsals then show whether it is.
const Knob* knob_to_sweep(const std::vector<Knob>& knobs) {
  const auto likelihood = [](const Knob& knob) {
    std::set<double> amounts;
    for (const std::string& value : knob.values) amounts.insert(amount_in(value));
    const bool is_scale = amounts.size() == knob.values.size() && amounts.size() > 1 && !amounts.contains(0);
    return std::tuple(is_scale, contains(lowercase(knob.name), "batch"), knob.values.size());
  };
  const auto knob = std::ranges::max_element(knobs, {}, likelihood);
  return knob != knobs.end() && std::get<0>(likelihood(*knob)) ? &*knob : nullptr;
}

}  // namespace

CandidateSearch::CandidateSearch(const std::vector<Knob>& knobs, const std::vector<PricedSlice>& slices) {
  auto count = static_cast<double>(slices.size());
  for (const Knob& knob : knobs) count *= static_cast<double>(knob.values.size());
  if (count > kMostCombinations)
    throw UsageError(
        fmt::format("that is {}, and a search takes at most {}; give fewer values, or a step as in 8..512..8",
                    counted(count, "combination"), format_count(kMostCombinations)));
  const Knob* swept = knob_to_sweep(knobs);
  std::map<std::vector<size_t>, std::vector<Sweep::Point>> lines;
  for (size_t index = 0; index < static_cast<size_t>(count); ++index) {
    Candidate& one = candidates_.emplace_back(Candidate{slices[index % slices.size()]});
    std::vector<size_t> others = {index % slices.size()};
    size_t rest = index / slices.size();
    Sweep::Point point{0, index};
    for (const Knob& knob : knobs) {
      const size_t choice = rest % knob.values.size();
      rest /= knob.values.size();
      one.values.emplace_back(knob.name, knob.values[choice]);
      if (&knob == swept) point.value = amount_in(knob.values[choice]);
      others.push_back(&knob == swept ? 0 : choice);
    }
    lines[others].push_back(point);
  }
  for (const auto& [others, points] : lines) {
    for (const Sweep::Point& point : points) candidates_[point.candidate].sweep = sweeps_.size();
    sweeps_.emplace_back(points, candidates_);
  }
}

const Candidate* CandidateSearch::best() const {
  const auto confirmed_speed = [](const Candidate& one) {
    return one.basis == Basis::kRehearsed && one.fits() ? one.speed : -1;
  };
  const auto best = std::ranges::max_element(candidates_, {}, confirmed_speed);
  return confirmed_speed(*best) >= 0 ? &*best : nullptr;
}

// Every sweep gets a first look before any gets more, in case time runs out. The most promising is confirmed first.
std::optional<size_t> CandidateSearch::next(const std::vector<size_t>& running) const {
  const Candidate* leader = best();
  std::optional<size_t> chosen;
  std::pair<size_t, double> earliest;
  for (const Sweep& sweep : sweeps_) {
    const std::optional<size_t> wanted = sweep.next(leader != nullptr ? leader->speed : 0, running);
    if (!wanted) continue;
    const std::pair turn(std::min<size_t>(sweep.tried_count(), 2), -candidates_[*wanted].speed);
    if (!chosen || turn < earliest) std::tie(chosen, earliest) = std::tie(wanted, turn);
  }
  return chosen;
}

void CandidateSearch::record(size_t index, const ScriptPlan& plan) {
  Candidate& one = candidates_[index];
  one.basis = Basis::kRehearsed;
  one.reason.clear();
  one.batch = plan.batch;
  one.useful_flops = plan.time.utilization * plan.time.seconds * plan.slice.peak_flops();
  one.total_bytes = plan.total_bytes();
  one.host_bytes = plan.host_bytes;
  one.total = plan.total();
  one.error = plan.error();
  one.time = plan.time;
  one.kernels_without_cost = plan.kernels_without_cost;
  one.largest_rows = plan.largest_batch ? plan.largest_batch->rows : 0;
  update(index);
}

void CandidateSearch::reject(size_t index, std::string cause) {
  candidates_[index].basis = Basis::kRejected;
  candidates_[index].reason = std::move(cause);
  update(index);
}

void CandidateSearch::update(size_t index) {
  sweeps_[candidates_[index].sweep].interpolate();
  const bool have_batches = std::ranges::none_of(
      candidates_, [](const Candidate& one) { return one.has_figures() && one.batch.elements == 0; });
  for (Candidate& one : candidates_) {
    const double work = have_batches ? one.batch.elements : std::max(one.useful_flops, 1.0);
    one.speed =
        one.has_figures() ? ratio(work, one.time.seconds * (one.dollars_an_hour > 0 ? one.dollars_an_hour : 1)) : 0;
  }
}

std::vector<Candidate> CandidateSearch::ranked() const {
  const Candidate* leader = best();
  std::vector<Candidate> all = candidates_;
  for (Candidate& one : all) {
    if (one.basis != Basis::kInterpolated || !one.fits() || (leader != nullptr && one.speed <= leader->speed)) continue;
    one.basis = Basis::kUntried;
    one.reason = fmt::format("it may be faster{}, but has had no rehearsal",
                             leader == nullptr ? "" : " by " + format_percent(one.speed / leader->speed - 1));
  }
  std::ranges::stable_sort(all, {}, [](const Candidate& one) {
    const double order = one.fits() ? -one.speed : one.has_figures() ? one.total_bytes / one.slice.usable_bytes() : 0;
    return std::tuple(!one.fits(), !one.has_figures(), order,
                      one.basis == Basis::kInterpolated || one.basis == Basis::kUntried);
  });
  return all;
}

}  // namespace xla_doctor
