#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/jobs/assemble.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/commands.h"
#include "commands/pipeline.h"
#include "report/comparison_report.h"

namespace xla_doctor {
namespace {

// From the same script, two plans have the same time.
constexpr double kPlanPercentSlower = 1;

const SavedPlan* plan_in(const Assembly& job) {
  const auto input = std::ranges::find_if(job.inputs, [](const InputSummary& one) { return one.plan.has_value(); });
  return input != job.inputs.end() && input->plan ? &*input->plan : nullptr;
}

std::string kind_of_job(const Assembly& job) {
  if (plan_in(job) != nullptr) return "a plan";
  const auto has = [&](auto shows) { return std::ranges::any_of(job.sources, shows); };
  return has([](const SourceFacts& facts) { return facts.watch.has_value(); })                  ? "a recording"
         : has([](const SourceFacts& facts) { return facts.profile.has_value(); })              ? "a profile"
         : has([](const SourceFacts& facts) { return !facts.bench.empty(); })                   ? "a bench result"
         : has([](const SourceFacts& facts) { return !facts.graphs && facts.is_recognised(); }) ? "a log"
         : has([](const SourceFacts& facts) { return facts.graphs.has_value(); })               ? "a graph"
                                                                                                : "";
}

Assembly read_side(const std::string& path) {
  Assembly job = assemble_jobs(reduce_paths({path}));
  if (!kind_of_job(job).empty()) return job;
  const auto noted = std::ranges::find_if(job.inputs, [](const InputSummary& input) { return !input.notes.empty(); });
  throw UsageError(fmt::format("{} has nothing to compare{}", path,
                               noted == job.inputs.end() ? "" : ": " + noted->notes.front().text));
}

// The gate's verdict on speed, as a line of the summary.
bool is_too_slow(const Comparison& comparison, double most_share, Summary& summary) {
  // With more noise than this, even a gross slowdown would pass for chance.
  constexpr double kMostNoiseShare = 0.25;
  const auto fails = [&](const Change& change) {
    return change.share() > most_share && (change.is_significant() || change.noise_share() > kMostNoiseShare);
  };
  const Change* worst = nullptr;
  const auto excess = [&](const Change& change) { return std::pair(fails(change), change.share()); };
  for (const Change& change : comparison.changes) {
    if (change.is_speed && (worst == nullptr || excess(change) > excess(*worst))) worst = &change;
  }
  if (worst == nullptr)
    throw UsageError("--fail-if-slower needs a step time, or a GEMM of the same shape, in both inputs");
  const std::string limit = fmt::format("{:g}%", 100 * most_share);
  const std::string noisy = "the runs are too noisy to show a change of " + limit + "; measure more steps";
  if (fails(*worst)) {
    summary.lines.push_back("failed: " + (worst->is_significant() ? "slower by more than " + limit : noisy));
  } else if (!comparison.untimed.empty()) {
    summary.lines.push_back("failed: the later run has no time for " + listed(comparison.untimed));
  } else {
    summary.lines.push_back(worst->share() > most_share ? "passed, but " + noisy
                                                        : "passed: not slower by more than " + limit);
    return false;
  }
  return true;
}

}  // namespace

ExitStatus run_diff(const DiffOptions& options, Format format) {
  const Assembly before = read_side(options.before);
  const Assembly after = read_side(options.after);
  if (kind_of_job(before) != kind_of_job(after)) {
    throw UsageError(fmt::format("{} is {} and {} is {}; diff compares two of a kind", options.before,
                                 kind_of_job(before), options.after, kind_of_job(after)));
  }
  const SavedPlan* const earlier = plan_in(before);
  const SavedPlan* const later = plan_in(after);
  const bool are_plans = earlier != nullptr && later != nullptr;
  const Comparison comparison = are_plans ? compare(*earlier, *later) : compare(before, after);
  Summary summary = summarise(comparison);
  if (are_plans && !earlier->device.empty() && earlier->device != later->device)
    summary.lines.push_back(fmt::format("the plans are for {} and for {}", earlier->device, later->device));
  const auto is_new_alarm = [](const FindingChange& finding) {
    return finding.kind == FindingChange::Kind::kCame && finding.severity != Severity::kNote;
  };
  std::optional<double> most_percent = options.most_percent_slower;
  bool fails =
      !comparison.objections.empty() || (!most_percent && std::ranges::any_of(comparison.findings, is_new_alarm));
  if (are_plans && !most_percent && std::ranges::any_of(comparison.changes, &Change::is_speed))
    most_percent = kPlanPercentSlower;
  fails = fails || (most_percent && is_too_slow(comparison, *most_percent / 100, summary));
  summary.flags.emplace_back("failed", fails);
  for (const Assembly* job : {&before, &after}) {
    const auto noted = std::ranges::find_if(job->inputs, &InputSummary::hides_evidence);
    if (noted == job->inputs.end()) continue;
    const Note& loss = *std::ranges::find(noted->notes, Note::Kind::kIncomplete, &Note::kind);
    summary.lines.push_back(fmt::format("input: {}: {}", noted->path, loss.text));
  }
  for (const std::string& objection : comparison.objections) summary.lines.push_back("failed: " + objection);
  print_report(summary, format);
  return fails ? kAlarm : kAllClear;
}

}  // namespace xla_doctor
