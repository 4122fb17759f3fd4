#include "judge/shrink.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

namespace kettlecorn {
namespace {

using Sizes = std::map<std::string, double>;

using CostOf = std::function<std::optional<Cost>(Sizes)>;

Estimator estimator(const std::vector<Size>& globals, const CostOf& cost) {
  return [=](const std::vector<Size>& changed) {
    Sizes sizes;
    for (const auto* list : {&globals, &changed}) {
      for (const Size& global : *list) sizes[global.name] = static_cast<double>(global.values[0]);
    }
    return cost(sizes);
  };
}

std::string describe(const std::vector<Size>& sizes) { return Workload{sizes}.describe(); }

Budget work_of(double work) { return {work, 1e18}; }

Shrunk shrink_to(const std::vector<Size>& globals, double work, const CostOf& cost) {
  const Estimator estimate = estimator(globals, cost);
  return shrink(globals, estimate({}).value(), work_of(work), estimate);
}

std::string shrunk(const std::vector<Size>& globals, double work, const CostOf& cost) {
  return describe(shrink_to(globals, work, cost).changed);
}

// The sizes of each run at full length, and after a slash those of its control.
std::vector<std::string> lengthened(const std::vector<Size>& globals, double work, double most, const CostOf& cost) {
  const Estimator estimate = estimator(globals, cost);
  std::vector<std::string> runs;
  for (const Lengthened& run : lengthen(globals, estimate({}).value(), shrink_to(globals, work, cost), work_of(work),
                                        work_of(most), estimate)) {
    runs.push_back(describe(run.sizes.changed) + (run.control ? " / " + describe(run.control->changed) : ""));
  }
  return runs;
}

Cost matrix(Sizes sizes) { return {.complete = true, .work = sizes["m"] * sizes["n"]}; }

std::optional<Cost> square(Sizes sizes) {
  return sizes["m"] == sizes["n"] ? std::optional(matrix(sizes)) : std::nullopt;
}

Cost convolution(Sizes sizes) {
  const double weights = sizes["channels"] * sizes["channels"];
  return {.complete = true,
          .work = sizes["batch_size"] * sizes["side"] * weights,
          .weight_bytes = weights,
          .first_input = {1, 1, 1}};
}

TEST(Shrink, TakesTheBatchFirstAndTheWeightsLast) {
  const std::vector<Size> globals = {{"channels", {512}}, {"side", {256}}, {"batch_size", {64}}, {"unused", {9000}}};
  const double image = 256.0 * 512 * 512;
  EXPECT_EQ(shrunk(globals, 8 * image, convolution), "batch_size = 8");
  EXPECT_EQ(shrunk(globals, image / 2, convolution), "side = 64, batch_size = 2");
  EXPECT_EQ(shrunk(globals, image / 16, convolution), "channels = 256, side = 32, batch_size = 2");
}

TEST(Shrink, KeepsSizesEqualThatMustBe) {
  EXPECT_EQ(shrunk({{"m", {4095}}, {"n", {4095}}}, 1100 * 1100, square), "m = 1023, n = 1023");
}

TEST(Shrink, KeepsWholeTilesUnlessTheTaskNeedsAnOddFactor) {
  EXPECT_EQ(shrunk({{"m", {2400}}, {"n", {1}}}, 1300, matrix), "m = 1184");
  const auto heads = [](Sizes sizes) {
    return std::fmod(sizes["m"], 12) == 0 ? std::optional(matrix(sizes)) : std::nullopt;
  };
  EXPECT_EQ(shrunk({{"m", {768}}, {"n", {1}}}, 400, heads), "m = 384");
}

TEST(Shrink, RealignsAsFarAsTheBudgetAllows) {
  const std::vector<Size> globals = {{"m", {8192}}, {"n", {8192}}};
  const Shrunk small = shrink_to(globals, 128 * 128, square);
  EXPECT_EQ(describe(realign(globals, small, work_of(1100 * 1100), estimator(globals, square)).value().changed),
            "m = 1024, n = 1024");
  EXPECT_FALSE(realign(globals, small, work_of(200 * 200), estimator(globals, square)));
}

TEST(Shrink, GivesEachSizeARunAtFullLength) {
  const std::vector<std::string> each = {"n = 128 / m = 1024, n = 128", "m = 128 / m = 128, n = 1024"};
  EXPECT_EQ(lengthened({{"m", {8192}}, {"n", {8192}}}, 1 << 20, 1 << 24, matrix), each);
  const std::vector<std::string> as_long_as_fits = {"m = 4096, n = 4096"};
  EXPECT_EQ(lengthened({{"m", {8192}}, {"n", {8192}}}, 1 << 20, 1 << 24, square), as_long_as_fits);
}

TEST(Shrink, LengthensAnImagesSidesTogether) {
  const auto images = [](Sizes sizes) {
    return Cost{.complete = true, .work = sizes["batch_size"] * sizes["m"] * sizes["n"], .first_input = {1, 1, 1}};
  };
  const std::vector<Size> globals = {{"batch_size", {64}}, {"m", {512}}, {"n", {512}}};
  EXPECT_EQ(lengthened(globals, 1 << 15, 1 << 18, images).at(0), "batch_size = 1 / batch_size = 1, m = 128, n = 128");
}

TEST(Operators, WeighProductsByTheirShapes) {
  EXPECT_EQ((OperatorCall{"addmm", {{5}, {3, 4}, {4, 5}}, {{3, 5}}}.work()), 2 * 3 * 4 * 5 + 3 * 5);
  EXPECT_EQ((OperatorCall{"convolution", {{1, 2, 10}, {6, 2, 3}}, {{1, 6, 8}}}.work()), 2 * 6 * 8 * 2 * 3);
  EXPECT_EQ((OperatorCall{"convolution", {{1, 2, 10}, {2, 6, 3}}, {{1, 6, 12}}, true}.work()), 2 * 2 * 10 * 6 * 3);
  EXPECT_EQ((OperatorCall{"sum", {{7, 3}}, {{}}}.work()), 21);
  EXPECT_EQ((OperatorCall{"cat", {{7}, {7}}, {{14}}}.work()), 0);
}

}  // namespace
}  // namespace kettlecorn
