#include "analysis/plan/candidate_search.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "analysis/plan/step_time.h"
#include "base/units.h"

namespace xla_doctor {
namespace {

// Its plans for each value of one knob.
struct Script {
  double state_bytes = 8 * kGiB;
  double row_bytes = kGiB / 2;  // On a device.
  double fixed_seconds = 0.5;
  std::function<double(int)> device_rows = [](int value) { return value; };
  std::function<bool(int)> takes = [](int) { return true; };

  ScriptPlan plan(int value) const {
    const double rows = device_rows(value);
    ScriptPlan plan{.slice = {&reference_chip(), 8}, .moments = {{.total_bytes = state_bytes + rows * row_bytes}}};
    plan.batch = {8 * rows, rows, 8 * rows};
    const double work = 0.1 * rows;
    plan.time.seconds = (work + fixed_seconds * fixed_seconds / (fixed_seconds + work)) *
                        squeeze_factor(plan.total_bytes(), plan.slice);
    plan.largest_batch = {.rows = 8 * std::floor(0.7 * (plan.slice.usable_bytes() - state_bytes) / row_bytes)};
    return plan;
  }

  double speed(int value) const {
    return takes(value) && plan(value).fits() ? plan(value).batch.rows / plan(value).time.seconds : 0;
  }
};

struct Outcome {
  std::vector<Candidate> ranked;
  int trials = 0;

  int best() const { return std::stoi(ranked.front().values.front().second); }
};

Outcome search_to(int last, const Script& script) {
  Knob knob{"n"};
  for (int value = 1; value <= last; ++value) knob.values.push_back(std::to_string(value));
  CandidateSearch search({knob}, {{{&reference_chip(), 8}}});
  int trials = 0;
  for (; const std::optional<size_t> next = search.next({}); ++trials) {
    const int value = std::stoi(search.candidate(*next).values.front().second);
    script.takes(value) ? search.record(*next, script.plan(value)) : search.reject(*next, "no");
  }
  return {search.ranked(), trials};
}

TEST(CandidateSearch, AFewRehearsalsFindTheBestOfAnyRangeOfBatches) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the same cases in every run.
  const auto between = [&](double low, double high) {
    return std::exp2(std::uniform_real_distribution(std::log2(low), std::log2(high))(random));
  };
  for (int round = 0; round < 300; ++round) {
    const Script script{between(1, 30) * kGiB, between(0.02, 20) * kGiB, between(0.01, 3)};
    const Outcome outcome = search_to(64, script);
    double fastest = 0;
    for (int value = 1; value <= 64; ++value) fastest = std::max(fastest, script.speed(value));
    EXPECT_LE(outcome.trials, 4);
    EXPECT_GE(script.speed(outcome.best()), 0.99 * fastest) << round;
    EXPECT_EQ(outcome.ranked.front().fits(), fastest > 0) << round;
    EXPECT_EQ(outcome.ranked.front().basis, Candidate::Basis::kRehearsed) << round;
  }
}

TEST(CandidateSearch, ABatchOverAllDevicesIsTriedOnlyWhereItDivides) {
  const Outcome outcome = search_to(
      512, {.device_rows = [](int value) { return value / 8.0; }, .takes = [](int value) { return value % 8 == 0; }});
  EXPECT_EQ(outcome.best(), 304);
  EXPECT_EQ(std::ranges::count(outcome.ranked, Candidate::Basis::kRejected, &Candidate::basis), 0);
}

TEST(CandidateSearch, ItWorksRoundWhatTheScriptRejects) {
  const Outcome even = search_to(64, {.takes = [](int value) { return value % 16 == 0; }});
  EXPECT_EQ(even.best(), 32);
  EXPECT_LE(even.trials, 12);
  const Outcome capped = search_to(64, {.takes = [](int value) { return value <= 24; }});
  EXPECT_EQ(capped.best(), 24);
  EXPECT_LE(capped.trials, 12);
  EXPECT_EQ(search_to(64, {.takes = [](int) { return false; }}).trials, 8);
}

TEST(CandidateSearch, AKnobThatIsNotTheBatchHasEveryValueRehearsed) {
  const Outcome outcome = search_to(12, {.device_rows = [](int value) { return value == 5 ? 20 : 1; }});
  EXPECT_EQ(outcome.best(), 5);
  EXPECT_EQ(outcome.trials, 12);
}

}  // namespace
}  // namespace xla_doctor
