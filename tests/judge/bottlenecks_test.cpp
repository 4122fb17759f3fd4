#include "judge/bottlenecks.hpp"

#include <gtest/gtest.h>

namespace kettlecorn {
namespace {

constexpr GpuLimits kH100 = {9, 0, 132, 1'980'000, 2'619'000, 5120, 2048, 228 << 10};

CountedLaunch streaming(const char* name, double bytes) {
  return {.call = {name}, .programs = bytes / 8192, .loaded = bytes / 2, .stored = bytes / 2, .distinct = bytes};
}

// Of two 16-bit matrices of side 4096, in square tiles.
CountedLaunch product(double tile) {
  constexpr double kSide = 4096;
  return {.call = {"product"},
          .programs = kSide * kSide / tile / tile,
          .loaded = 4 * kSide * kSide * kSide / tile,
          .stored = 2 * kSide * kSide,
          .distinct = 6 * kSide * kSide,
          .on_tensor_cores = 2 * kSide * kSide * kSide};
}

Bottleneck limit_of(const std::vector<CountedLaunch>& launches, double least_bytes, double products = 0) {
  return find_bottlenecks({launches, least_bytes, kH100}, products, 16).at(0).limit;
}

TEST(Bottlenecks, GoodKernelsAreLimitedByTheRoofline) {
  EXPECT_EQ(limit_of({streaming("add", 1e8)}, 1e8), Bottleneck::Memory);
  EXPECT_EQ(limit_of({streaming("add", 1e4)}, 1e4), Bottleneck::Launch);
  EXPECT_EQ(limit_of({product(128)}, 1e8), Bottleneck::Compute);
}

TEST(Bottlenecks, SmallTilesLoadTheirOperandsTooOften) { EXPECT_EQ(limit_of({product(16)}, 1e8), Bottleneck::Rereads); }

TEST(Bottlenecks, AProductWithoutDotMissesTheTensorCores) {
  CountedLaunch summed = product(8);
  const double operations = std::exchange(summed.on_tensor_cores, 0);
  EXPECT_EQ(limit_of({summed}, 1e8, operations), Bottleneck::NoTensorCores);
  EXPECT_EQ(limit_of({streaming("simplified", 1e8)}, 1e8, operations), Bottleneck::Memory);
}

TEST(Bottlenecks, WorkInPiecesIsNamed) {
  EXPECT_EQ(limit_of(std::vector(100, streaming("row", 1e4)), 1e6), Bottleneck::ManyLaunches);
  std::vector steps = {streaming("first", 1e8), streaming("second", 1e8)};
  for (CountedLaunch& step : steps) step.intermediate = 5e7;
  EXPECT_EQ(limit_of(steps, 1e8), Bottleneck::Unfused);
}

TEST(Bottlenecks, MeasuredTimesOrderTheKernels) {
  std::vector launches = {streaming("quick", 1e8), streaming("relu", 1e6), streaming("empty", 1e9)};
  launches[0].milliseconds = 0.04;
  launches[1].milliseconds = 0.12;
  launches[1].is_operator = launches[2].is_operator = true;
  const std::vector<KernelProfile> profile = find_bottlenecks({launches, 1e8, kH100}, 0, 32);
  ASSERT_EQ(profile.size(), 2);
  EXPECT_EQ(profile[0].limit, Bottleneck::PyTorch);
  EXPECT_DOUBLE_EQ(profile[0].time_share.value_or(0), 0.75);
  EXPECT_NEAR(profile[1].roofline_share.value_or(0), 0.746, 0.001);
}

TEST(SpeedOfLight, FollowsTheDataSheets) {
  EXPECT_NEAR(kH100.ms_to_move(3.35e9), 1, 0.01);
  constexpr GpuLimits kA100 = {8, 0, 108, 1'410'000, 1'215'000, 5120};
  EXPECT_NEAR(kA100.ms_to_multiply(312e9, 16), 1, 0.01);
  EXPECT_NEAR(kA100.ms_to_multiply(156e9, 32), 1, 0.01);
  EXPECT_NEAR(kA100.ms_without_tensor_cores(19.5e9), 1, 0.01);
}

TEST(SpeedOfLight, TheScoreIsAHalfAtTheBaseline) {
  EXPECT_DOUBLE_EQ(sol_score(3, 3, 1), 0.5);
  EXPECT_DOUBLE_EQ(sol_score(7, 3, 1), 0.25);
  EXPECT_EQ(sol_score(0.9, 3, 1), 1);
  EXPECT_EQ(sol_score(2, 1, 1), 0);
}

}  // namespace
}  // namespace kettlecorn
