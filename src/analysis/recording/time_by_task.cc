#include "analysis/recording/time_by_task.h"

#include <algorithm>
#include <functional>
#include <set>
#include <tuple>

namespace xla_doctor {

void TimeByTask::add(Interval stretch) {
  constexpr Microseconds kShortStretch = 200'000;
  const auto is_before = [](Microseconds time) {
    return [time](const Recording::Sample& sample) { return sample.time < time; };
  };
  const std::span inside(std::partition_point(samples_.begin(), samples_.end(), is_before(stretch.start)),
                         std::partition_point(samples_.begin(), samples_.end(), is_before(stretch.end)));
  if (stretch.length() < kShortStretch || inside.empty()) {
    short_seconds_ += seconds_of(stretch.length());
    for (const Recording::Sample& sample : inside) ++short_hits_[sample.stack];
    return;
  }
  // The probe stops repeating itself, so a sample holds until the next.
  for (size_t index = 0; index < inside.size(); ++index) {
    const Microseconds from = index == 0 ? stretch.start : inside[index].time;
    seconds_[inside[index].stack] +=
        seconds_of((index + 1 < inside.size() ? inside[index + 1].time : stretch.end) - from);
  }
}

void TimeByTask::add(IntervalSet& set, Interval within) {
  set.for_each_in(within, [&](Interval part) { add(part); });
}

std::map<Recording::Id, double> TimeByTask::by_stack() const {
  std::map<Recording::Id, double> all = seconds_;
  double hits = 0;
  for (const auto& [stack, count] : short_hits_) hits += count;
  for (const auto& [stack, count] : short_hits_) all[stack] += short_seconds_ * count / hits;
  if (hits == 0 && short_seconds_ > 0) all[0] += short_seconds_;
  return all;
}

TimeByTask::Share TimeByTask::of_tasks(const std::function<bool(const HostTask&)>& counts) const {
  Share share;
  double longest = 0;
  std::map<std::tuple<HostTask::Kind, std::string, int64_t>, double> by_line;
  for (const auto& [stack, seconds] : by_stack()) {
    const HostTask& task = tasks_.of(stack);
    if (!counts(task)) continue;
    share.seconds += seconds;
    const double at_line = by_line[{task.kind, task.site().file, task.site().line}] += seconds;
    if (at_line > longest) std::tie(longest, share.task) = std::tie(at_line, task);
  }
  return share;
}

TimeByTask::Share TimeByTask::of_kinds(std::initializer_list<HostTask::Kind> kinds) const {
  return of_tasks([&](const HostTask& task) { return kinds.size() == 0 || std::ranges::count(kinds, task.kind) > 0; });
}

std::vector<TimeByTask::Share> TimeByTask::by_kind() const {
  std::set<HostTask::Kind> kinds;
  for (const auto& [stack, seconds] : by_stack()) kinds.insert(tasks_.of(stack).kind);
  std::vector<Share> shares;
  shares.reserve(kinds.size());
  for (const HostTask::Kind kind : kinds) shares.push_back(of_kinds({kind}));
  std::ranges::stable_sort(shares, std::greater<>(), &Share::seconds);
  return shares;
}

}  // namespace xla_doctor
