#include "trial/proof.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "readers/recording/witness_reader.h"

namespace xla_doctor {
namespace {

using ::testing::HasSubstr;
using enum Agreement::Verdict;

using Form = ValueSketch::Form;

ValueSketch array_of(double value, double elements = 1000) {
  return {.form = Form::kDeviceArray,
          .shape = "(n,)",
          .element_count = elements,
          .length = std::abs(value),
          .sums = {value}};
}

ValueSketch number_of(double value, Form form = Form::kNumber, std::string exact = "") {
  return {.form = form, .shape = "()", .exact = std::move(exact), .length = std::abs(value), .sums = {value}};
}

// `error` gives, for a step, the share by which the weights and the loss are off.
WitnessedRun run_with(const std::function<double(double)>& error) {
  WitnessedRun run;
  for (const double step : {0, 1, 2, 64, 128, 256}) {
    const double weights = (1 + step) * (1 + error(step));
    run.snapshots.push_back({.step = step,
                             .variables = {{"params", {{"/w", array_of(weights)}}},
                                           {"score", {{"", number_of(1 + error(step), Form::kDeviceArray)}}}}});
  }
  return run;
}

WitnessedRun off_by(double share) {
  return run_with([=](double step) { return step > 0 ? share : 0; });
}

WitnessedRun with_value(const std::string& variable, const ValueSketch& value, WitnessedRun run = off_by(0)) {
  for (Snapshot& snapshot : run.snapshots) snapshot.variables[variable]["/other"] = value;
  return run;
}

Agreement compared(const WitnessedRun& patched, const WitnessedRun& first = off_by(0),
                   const WitnessedRun& second = off_by(0)) {
  return compare_results(std::vector{first, second}, patched, {});
}

Agreement compared_in(const std::string& variable, const ValueSketch& ours, const ValueSketch& theirs,
                      const Leeway& leeway = {}) {
  return compare_results(std::vector(2, with_value(variable, ours)), with_value(variable, theirs), leeway);
}

TEST(Agreement, AForeignPatchIsJudgedByOutputsAndByArraysThatKeepTheirShape) {
  const Leeway foreign{.is_foreign = true};
  EXPECT_EQ(compared_in("moments", array_of(1), array_of(2), foreign).verdict, kDiffers);
  EXPECT_EQ(compared_in("`loss #`, as printed", number_of(1, Form::kText), number_of(2, Form::kText), foreign).verdict,
            kDiffers);
  EXPECT_EQ(compared_in("what numpy.save in main saves (1)", number_of(1), number_of(2), foreign).verdict, kDiffers);
  ValueSketch padded = array_of(2);
  padded.shape = "(m,)";
  for (const auto& [ours, theirs] : {std::pair(array_of(1), padded), std::pair(number_of(2), number_of(8))}) {
    const Agreement agreement = compared_in("other", ours, theirs, foreign);
    EXPECT_EQ(agreement.verdict, kSame);
    EXPECT_THAT(agreement.set_aside, ::testing::ElementsAre("`other`"));
  }
}

TEST(Agreement, AForeignPatchMayWriteItsStateBackOnlyAtTheEndButNotShortenTheJob) {
  WitnessedRun original = off_by(0);
  original.is_finished = true;
  original.whole_steps = 1000;
  WitnessedRun patched = original;
  const auto verdict = [&] { return compare_results(std::vector(2, original), patched, {.is_foreign = true}).verdict; };
  for (size_t index = 1; index + 1 < patched.snapshots.size(); ++index)
    patched.snapshots[index].variables["params"] = patched.snapshots.front().variables["params"];
  EXPECT_EQ(verdict(), kSame);
  patched.whole_steps = 999;
  EXPECT_EQ(verdict(), kDiffers);
  patched.whole_steps = 1000;
  patched.snapshots.back().variables["params"] = patched.snapshots.front().variables["params"];
  EXPECT_EQ(verdict(), kDiffers);
}

WitnessedRun timed(double compile_seconds, double step_seconds, double bytes = 1000) {
  WitnessedRun run = off_by(0);
  for (Snapshot& snapshot : run.snapshots) {
    snapshot.compile_seconds = snapshot.step > 0 ? compile_seconds : 0;
    snapshot.seconds = snapshot.compile_seconds + snapshot.step * step_seconds;
    snapshot.program_bytes = bytes;
  }
  return run;
}

std::string shortfall_of(const std::vector<WitnessedRun>& before, const std::vector<WitnessedRun>& after,
                         bool is_whole_job = false) {
  return shortfall(costs_of(before), costs_of(after), is_whole_job).reason;
}

TEST(Results, RoundingIsNoDifference) {
  const Agreement agreement = compared(off_by(1e-5));
  EXPECT_EQ(agreement.verdict, kSame);
  EXPECT_EQ(agreement.array_count, 2);
  EXPECT_NEAR(agreement.largest_difference, 1e-5, 1e-9);
}

TEST(Results, ADifferenceNamesItsVariableAndStep) {
  const Agreement agreement = compared(off_by(0.01));
  EXPECT_EQ(agreement.verdict, kDiffers);
  EXPECT_THAT(agreement.reason, ::testing::MatchesRegex("`params/w` differs by 1.* after 1 step"));
}

TEST(Results, HalfPrecisionAnywhereWidensTheTolerance) {
  WitnessedRun mixed = off_by(0);
  mixed.rounds_coarsely = true;
  EXPECT_EQ(compared(off_by(0.01), mixed, mixed).verdict, kSame);
  EXPECT_EQ(compared(off_by(0.05), mixed, mixed).verdict, kDiffers);
  ValueSketch half = array_of(1);
  half.is_half_precision = true;
  const WitnessedRun original = with_value("batch", half);
  EXPECT_EQ(compared(with_value("batch", half, off_by(0.01)), original, original).verdict, kSame);
}

TEST(Results, TheOriginalsOwnSpreadIsAllowedFor) {
  EXPECT_EQ(compared(off_by(0.01), off_by(0), off_by(0.005)).verdict, kSame);
  EXPECT_EQ(compared(off_by(0.03), off_by(0), off_by(0.005)).verdict, kDiffers);
}

TEST(Results, AnOriginalThatDoesNotRepeatCannotVerify) {
  EXPECT_EQ(compared(off_by(0), off_by(0), off_by(0.1)).verdict, kCannotVerify);
  WitnessedRun shorter = off_by(0);
  shorter.snapshots.pop_back();
  EXPECT_EQ(compared(off_by(0), off_by(0), shorter).verdict, kCannotVerify);
  EXPECT_EQ(compared(shorter).verdict, kDiffers);
}

TEST(Results, NothingToCompareCannotVerify) {
  WitnessedRun empty = off_by(0);
  for (Snapshot& snapshot : empty.snapshots) snapshot.variables.clear();
  EXPECT_EQ(compared(empty, empty, empty).verdict, kCannotVerify);
  EXPECT_EQ(compared(empty).verdict, kCannotVerify);
}

TEST(Results, LateGrowthIsADriftOnlyIfTheOriginalIsAsSensitive) {
  const WitnessedRun growing = run_with([](double step) { return 1e-7 * std::pow(1.05, step); });
  EXPECT_EQ(compare_results(std::vector{off_by(0), off_by(0), growing}, growing, {}).verdict, kDrifts);
  EXPECT_EQ(compare_results(std::vector{off_by(0), off_by(0), off_by(1e-6)}, growing, {}).verdict, kDiffers);
}

TEST(Results, ASmallArrayDoesNotHideBehindALargeOne) {
  const Agreement agreement = compared_in("params", array_of(1, 6), array_of(2, 6));
  EXPECT_EQ(agreement.verdict, kDiffers);
  EXPECT_THAT(agreement.reason, HasSubstr("`params/other` differs by 50%"));
  EXPECT_NEAR(compared_in("params", array_of(1, 6), array_of(1.0005, 6)).largest_difference, 5e-4, 1e-6);
}

TEST(Results, AnArrayThatFollowsRoundingMayDifferButNoLoss) {
  const auto compared_with = [](double elements) {
    const auto at = [=](double value) { return with_value("params", array_of(value, elements)); };
    return compare_results(std::vector{at(1), at(1), at(3)}, at(2), {});
  };
  EXPECT_EQ(compared_with(64).verdict, kSame);
  EXPECT_EQ(compared_with(64).sensitive_count, 1);
  EXPECT_EQ(compared_with(1).verdict, kCannotVerify);
}

TEST(Results, AWrongRateDoesNotHideInLargeWeights) {
  const auto moving_by = [](double rate) {
    WitnessedRun run = off_by(0);
    for (Snapshot& snapshot : run.snapshots)
      snapshot.variables["table"][""] = array_of(1 + rate * std::min(snapshot.step, 2.0));
    return run;
  };
  EXPECT_THAT(compared(moving_by(2e-4), moving_by(1e-4), moving_by(1e-4)).reason, HasSubstr("moves differently"));
}

TEST(Results, ANewNanDiffers) {
  ValueSketch broken = array_of(1);
  broken.non_finite_count = 1;
  EXPECT_EQ(compared_in("loss", array_of(1), broken).verdict, kDiffers);
}

TEST(Results, WholeNumbersAndGeneratorsAreExact) {
  EXPECT_EQ(compared_in("reader in main", number_of(1e6, Form::kNumber, "1000000"),
                        number_of(1e6 + 1, Form::kNumber, "1000001"))
                .reason,
            "`reader/other` in main is 1000001, not 1000000, after 0 steps");
  const ValueSketch generator{.form = Form::kGenerator, .exact = "#1"};
  EXPECT_EQ(compared_in("rng", generator, {.form = Form::kGenerator, .exact = "#2"}).verdict, kDiffers);
  EXPECT_EQ(compared_in("rng", generator, {.form = Form::kGenerator, .exact = "#2"}, {.unsettled = {"rng"}}).verdict,
            kSame);
}

TEST(Results, ADeletedArrayDiffersUnlessItsVariableIsSpent) {
  const ValueSketch deleted{.form = Form::kDeleted};
  EXPECT_THAT(compared_in("best", array_of(1), deleted, {.retyped = {"bes"}}).reason, HasSubstr("is deleted"));
  EXPECT_EQ(compared_in("best", array_of(1), deleted, {.retyped = {"best"}}).verdict, kSame);
}

TEST(Results, OnlyPaddingMayChangeAShape) {
  ValueSketch longer = array_of(1);
  longer.shape = "(m,)";
  EXPECT_EQ(compared_in("batch", array_of(1), longer).verdict, kDiffers);
  EXPECT_EQ(compared_in("batch", array_of(1), longer, {.pads = true}).verdict, kSame);
}

TEST(Results, ANumberThatBecomesAnArrayIsNamed) {
  EXPECT_EQ(compared_in("tokens", number_of(5), number_of(5, Form::kDeviceArray)).narrowed, "`tokens/other`");
}

TEST(Results, APrintedNumberMayDifferInItsLastPlace) {
  const auto printed = [](double value) {
    ValueSketch number = number_of(value, Form::kText);
    number.resolution = 0.01;
    return number;
  };
  EXPECT_EQ(compared_in("`loss #`, as printed", printed(0.12), printed(0.13)).verdict, kSame);
  EXPECT_EQ(compared_in("`loss #`, as printed", printed(0.12), printed(0.14)).verdict, kDiffers);
  const WitnessedRun printing = with_value("`loss #`, as printed", printed(0.12));
  EXPECT_THAT(compared(off_by(0), printing, printing).reason, HasSubstr("is missing"));
}

TEST(Results, ATimeOnTheHostIsLeftOut) {
  const auto started_at = [](double time) { return with_value("start", number_of(time)); };
  EXPECT_EQ(compared(started_at(30), started_at(10), started_at(20)).verdict, kSame);
  EXPECT_EQ(compared(started_at(30), started_at(10), started_at(10)).verdict, kDiffers);
}

TEST(Gain, LeavesOutTheJobsEnding) {
  WitnessedRun run = timed(0, 0.1);
  run.snapshots.push_back({.step = 257, .seconds = 900, .is_ending = true});
  EXPECT_DOUBLE_EQ(costs_of(std::vector{run}).seconds.mean, 25.6);
}

TEST(Gain, MustBeATenthBeyondNoise) {
  EXPECT_EQ(shortfall_of({timed(0, 0.1)}, {timed(0, 0.085)}), "");
  EXPECT_THAT(shortfall_of({timed(0, 0.1)}, {timed(0, 0.095)}), HasSubstr("gains under 10%"));
  EXPECT_THAT(shortfall_of({timed(0, 0.09), timed(0, 0.11)}, {timed(0, 0.085)}), HasSubstr("gains under 10%"));
}

TEST(Gain, MemoryCountsUnlessItCostsTime) {
  EXPECT_EQ(shortfall_of({timed(0, 0.1)}, {timed(0, 0.1, 600)}), "");
  EXPECT_THAT(shortfall_of({timed(0, 0.1)}, {timed(0, 0.2, 600)}), HasSubstr("it is slower"));
}

TEST(Gain, SlowerStepsMatterOnlyIfTheJobGoesOn) {
  EXPECT_THAT(shortfall_of({timed(100, 0.1)}, {timed(1, 0.2)}), HasSubstr("would lose its lead 734 steps after"));
  EXPECT_EQ(shortfall_of({timed(100, 0.1)}, {timed(1, 0.2)}, true), "");
}

TEST(Gain, PaysOffOnceItStaysAhead) {
  const Proof proof = prove(std::vector{timed(0, 0.1), timed(0, 0.1)}, std::vector{timed(5, 0.01), timed(5, 0.01)}, {});
  EXPECT_EQ(proof.pays_off_at_step, 64);
  EXPECT_DOUBLE_EQ(proof.after.compile_seconds.mean, 5);
  EXPECT_NEAR(proof.after.step_seconds.mean, 0.01, 1e-9);
}

TEST(WitnessReader, KeepsWhatCameBeforeATornRecord) {
  const WitnessedRun run = read_witnessed_run(
      R"json(["ran","here"]
["look",3,1.5,0.5,64,0,"cpu",0]
["value","w","/0","device","(2,)","",2,5,0,0,0,[3,-4]]
["val)json");
  ASSERT_EQ(run.snapshots.size(), 1);
  EXPECT_THAT(run.snapshots[0].variables.at("w").at("/0").sums, ::testing::ElementsAre(3, -4));
  EXPECT_TRUE(run.ran.contains("here"));
  EXPECT_FALSE(run.is_finished);
}

}  // namespace
}  // namespace xla_doctor
