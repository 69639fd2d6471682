#include "commands/plan/search.h"

#include <fmt/format.h>
#include <algorithm>
#include <list>
#include <optional>

#include "analysis/plan/candidate_search.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/scanner.h"
#include "base/units.h"
#include "commands/plan/knobs.h"
#include "commands/progress.h"
#include "process/event_file.h"
#include "report/search_report.h"
#include "trial/rehearse.h"

namespace xla_doctor {
namespace {

// Each rehearsal holds a Python with JAX in memory.
constexpr size_t kMostTrialsAtOnce = 8;

std::vector<PricedSlice> slices_from(const PlanOptions& options) {
  std::vector<PricedSlice> slices;
  const auto find = [&](const Slice& slice) {
    return std::ranges::find(slices, slice.name(), [](const PricedSlice& one) { return one.slice.name(); });
  };
  for (const std::string_view name : split(options.device, ",")) {
    const Slice slice = slice_from(std::string(trimmed(name)), options.chips);
    check_rehearsable(slice);
    if (find(slice) == slices.end()) slices.push_back({slice});
  }
  for (const std::string& price : options.prices) {
    Scanner scanner(trimmed(after(price, "=")));
    scanner.take("$");
    const double dollars = scanner.number().value_or(0);
    if (!scanner.done() || dollars <= 0)
      throw UsageError(
          fmt::format("--price takes a slice and its dollars an hour, as v6e-8=21.60, and not \"{}\"", price));
    const auto priced = find(slice_from(std::string(trimmed(before(price, "="))), options.chips));
    if (priced == slices.end())
      throw UsageError(fmt::format("--price names {}, which is not in --device", before(price, "=")));
    priced->dollars_an_hour = dollars;
  }
  const auto unpriced = std::ranges::find(slices, 0, &PricedSlice::dollars_an_hour);
  if (!options.prices.empty() && unpriced != slices.end())
    throw UsageError(fmt::format("{} has no --price", unpriced->slice.name()));
  return slices;
}

// Rehearses side by side what a search asks for, until it asks for no more or time is up.
class Rehearsals {
 public:
  Rehearsals(const PlanOptions& options, CandidateSearch& search) : options_(options), search_(search) {}

  // Throws if none came to a plan. Returns whether time ran out.
  bool run() {
    const HeldSignals signals;
    for (start_more(); !running_.empty() && seconds_left() > 0; start_more()) {
      show_status(status());
      if (const int signal = wait_for_trials(signals); signal != 0) {
        show_status("");
        running_.clear();
        end_by(signal);
      }
      std::erase_if(running_, [&](Running& one) {
        const bool has_ended = one.trial.poll().has_value();
        if (has_ended) collect(one);
        return has_ended;
      });
    }
    const bool is_out_of_time = !running_.empty() || search_.next({});
    running_.clear();
    show_status("");
    signals.restore();
    if (planned_ > 0) return is_out_of_time;
    if (first_failure_.empty())
      throw UsageError(fmt::format("there is no verdict: no rehearsal ended within {}; --time-limit gives it longer",
                                   format_seconds(options_.trial.time_limit_seconds)));
    throw ScriptError(first_failure_);
  }

 private:
  struct Running {
    Running(size_t index, const TrialOptions& options) : candidate(index), trial(options) {}

    size_t candidate;
    Trial trial;
    bool had_company = false;
  };

  double seconds_left() const { return options_.trial.time_limit_seconds - seconds_of(clock_.now()); }

  void start_more() {
    while (running_.size() < most_at_once_ && seconds_left() > 0) {
      std::vector<size_t> busy;
      for (const Running& one : running_) busy.push_back(one.candidate);
      const std::optional<size_t> next = search_.next(busy);
      if (!next) return;
      TrialOptions trial = options_.trial;
      trial.command = command_for(search_.candidate(*next), trial.command);
      start_rehearsal(running_.emplace_back(*next, trial).trial, search_.candidate(*next).slice, options_.steps);
      for (Running& one : running_) one.had_company |= running_.size() > 1;
    }
  }

  void collect(Running& ended) {
    using enum TrialEnding::Kind;
    const TrialEnding& ending = ended.trial.stop();
    if (ended.had_company && (ending.kind == kMachineOutOfMemory || ending.kind == kOutOfMemory)) {
      most_at_once_ = 1;  // It is asked for again.
      return;
    }
    const Candidate& candidate = search_.candidate(ended.candidate);
    try {
      search_.record(ended.candidate, plan_rehearsed(collect_rehearsal(ended.trial), candidate.slice));
      ++planned_;
    } catch (const TrialError& error) {
      reject(ended.candidate, error.ending.is_finished() ? "the script ended before any step" : error.ending.cause(),
             error.what());
    } catch (const std::runtime_error& error) {
      reject(ended.candidate, printable(error.what()), printable(error.what()));
    }
  }

  void reject(size_t index, std::string cause, std::string_view message) {
    if (first_failure_.empty())
      first_failure_ = fmt::format("the script took no value that was tried. With {}, {}",
                                   printable(name_of(search_.candidate(index))), message);
    search_.reject(index, std::move(cause));
  }

  std::string status() const {
    const Candidate* best = search_.best();
    return fmt::format("{} planned, {} running{}", planned_, running_.size(),
                       best == nullptr ? "" : "; best so far: " + name_of(*best));
  }

  const PlanOptions& options_;
  CandidateSearch& search_;
  RunClock clock_;
  std::list<Running> running_;
  size_t most_at_once_ = std::min(usable_cpu_count(), kMostTrialsAtOnce);
  size_t planned_ = 0;
  std::string first_failure_;
};

}  // namespace

ExitStatus run_search(const PlanOptions& options, Format format) {
  CandidateSearch search(parse_knobs(options.knobs, options.trial.command), slices_from(options));
  const bool is_out_of_time = Rehearsals(options, search).run();
  Summary summary = summary_of(search.ranked(), is_out_of_time);
  const Candidate* best = search.best();
  if (best != nullptr) summary.command = pasteable(command_for(*best, options.trial.command));
  print_report(summary, format);
  return best != nullptr ? kAllClear : kAlarm;
}

}  // namespace xla_doctor
