#include "diagnosis/ranking.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.h"

namespace xla_doctor {
namespace {

auto rank_of(const Finding& finding) {
  return std::tuple(!finding.fatal, finding.severity, -finding.time_share.value_or(0), finding.confidence,
                    !finding.is_ending, std::string_view(finding.id));
}

// Of one finding on several hosts, the report tells the worst case, and of equals the first to happen.
bool speaks_for(const Finding& one, const Finding& other) {
  const auto weight = [](const Finding& finding) {
    return std::tuple(!finding.fatal, finding.severity, -finding.time_share.value_or(0), finding.confidence);
  };
  if (weight(one) != weight(other)) return weight(one) < weight(other);
  if (one.attempt != other.attempt) return one.attempt > other.attempt;
  if (one.facts.size() != other.facts.size()) return one.facts.size() > other.facts.size();
  if (one.is_ending != other.is_ending) return one.is_ending;
  return !one.evidence.empty() && !other.evidence.empty() &&
         is_known_earlier(one.evidence.front(), other.evidence.front());
}

}  // namespace

bool ranks_before(const Finding& one, const Finding& other) { return rank_of(one) < rank_of(other); }

void MergedFindings::add(Finding finding) {
  const auto [position, is_new] = positions_.try_emplace({finding.id, finding.subject}, all_.size());
  if (is_new) return all_.push_back(std::move(finding));
  Finding& kept = all_[position->second];
  std::vector<std::string> hosts = std::move(kept.hosts);
  hosts.insert(hosts.end(), finding.hosts.begin(), finding.hosts.end());
  const bool is_ending = kept.is_ending || finding.is_ending;
  if (speaks_for(finding, kept)) kept = std::move(finding);
  kept.hosts = std::move(hosts);
  kept.is_ending = is_ending;
}

std::vector<Finding> MergedFindings::ranked() && {
  for (Finding& finding : all_) {
    std::ranges::sort(finding.hosts, natural_less);
    finding.hosts.erase(std::unique(finding.hosts.begin(), finding.hosts.end()), finding.hosts.end());
  }
  std::ranges::stable_sort(all_, ranks_before);
  return std::move(all_);
}

}  // namespace xla_doctor
