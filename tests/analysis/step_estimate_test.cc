#include "analysis/cost/step_estimate.h"

#include <gtest/gtest.h>

#include "analysis/cost/links.h"
#include "analysis/plan/step_time.h"

namespace xla_doctor {
namespace {

Slice slice_named(std::string_view name) { return parse_slice(name).value_or(Slice{&reference_chip()}); }

OpCost product(ProductSides sides, Work work = Work::kProduct) {
  return {.work = work, .runs = 1, .flops = 1e15, .operand_type = "bf16", .sides = sides};
}

OpCost exchange(std::string collective, const std::vector<int64_t>& members = {}) {
  return {.work = Work::kCollective,
          .runs = 1,
          .collective = std::move(collective),
          .exchanged_bytes = 1e11,
          .group = DeviceGroup::of(members, 0)};
}

double seconds_on(std::string_view slice, const std::vector<OpCost>& ops) {
  return estimate_step(ops, slice_named(slice)).step_seconds;
}

TEST(StepEstimate, AProductPaysForWholeSquaresOfTheMatrixUnit) {
  const auto growth = [](std::string_view chip, ProductSides sides, Work work = Work::kProduct) {
    return seconds_on(chip, {product(sides, work)}) / seconds_on(chip, {product({1024, 1024, 1024}, work)});
  };
  EXPECT_NEAR(growth("v6e", {1024, 1024, 128}), 2, 0.01);
  EXPECT_NEAR(growth("v5e", {1024, 1024, 128}), 1, 0.01);
  EXPECT_NEAR(growth("H100", {1024, 1024, 128}), 1, 0.01);
  EXPECT_NEAR(growth("v6e", {1024, 128, 1024}), 1, 0.01);
  EXPECT_NEAR(growth("v6e", {1024, 128, 1024}, Work::kKernel), 2, 0.01);
}

TEST(StepEstimate, AnAllReduceThatIsSlicedCostsWhatAReduceScatterDoes) {
  OpCost sliced = exchange("all-reduce");
  sliced.kept_share = 1.0 / 8;
  const double scatter = seconds_on("v5e-8", {exchange("reduce-scatter")});
  EXPECT_NEAR(seconds_on("v5e-8", {sliced}), scatter, 1e-6);
  EXPECT_NEAR(seconds_on("v5e-8", {exchange("all-reduce")}), 2 * scatter, 1e-4);
}

TEST(StepEstimate, OnlyAGroupThatSpansSlicesOrHostsOfGpusUsesTheNetwork) {
  const auto on_network = [](std::string_view slice, const std::vector<int64_t>& members) {
    return exchange_seconds(slice_named(slice), exchange("all-gather", members)).on_network;
  };
  EXPECT_EQ(on_network("2xv5e-4", {0, 1, 2, 3}), 0);
  EXPECT_DOUBLE_EQ(on_network("2xv5e-4", {0, 4}), 1e11 / 2 / (25e9 / 4));
  EXPECT_DOUBLE_EQ(on_network("2xv5e-4", {}), on_network("2xv5e-4", {0, 4}) / 4);
  EXPECT_EQ(on_network("v5e-256", {}), 0);
  EXPECT_EQ(on_network("H100-8", {}), 0);
  EXPECT_GT(on_network("H100-16", {}), 0);
}

TEST(StepEstimate, TransfersHideInPartAndNeverBeyondTheLongerOfTheTwo) {
  const OpCost work = product({1024, 1024, 1024});
  OpCost weights = exchange("all-gather");
  weights.exchanges_weights = true;
  const OpCost offload{.work = Work::kPrefetch, .runs = 1, .host_bytes = 1e11};
  const double alone = seconds_on("v6e-8", {work});
  for (const OpCost& transfer : {weights, offload}) {
    const double moving = seconds_on("v6e-8", {transfer});
    EXPECT_GT(seconds_on("v6e-8", {work, transfer}), std::max(alone, moving));
    EXPECT_LT(seconds_on("v6e-8", {work, transfer}), 0.9 * (alone + moving));
  }
  const OpCost activations = exchange("all-gather");
  EXPECT_DOUBLE_EQ(seconds_on("v6e-8", {work, activations}), alone + seconds_on("v6e-8", {activations}));
}

TEST(StepEstimate, TheRangeIsWiderOnAChipWithNoMeasuredStepAndKeepsAboveTheBound) {
  const auto time_on = [](std::string_view name, double least) {
    const Slice slice = slice_named(name);
    return time_of(estimate_step(std::vector{product({1024, 1024, 1024})}, slice), *slice.chip, least);
  };
  const auto width = [](const StepTime& time) { return time.high_seconds / time.low_seconds; };
  EXPECT_GT(width(time_on("H100", 0)), 1.5 * width(time_on("v6e", 0)));
  EXPECT_EQ(time_on("H100", 1.1).low_seconds, 1.1);
}

TEST(StepEstimate, ItsCompanionsAreCalledInEveryStep) {
  const Rehearsal rehearsal{.calls = {3, 3, 0, 1, 1, 0, 1, 1, 2, 0, 1, 1, 0, 2}};
  EXPECT_EQ(companions_of(rehearsal, 0), (std::map<size_t, double>{{1, 2}}));
}

}  // namespace
}  // namespace xla_doctor
