#include "judge/shrink.hpp"

#include <gtest/gtest.h>

#include <map>

namespace kettlecorn {
namespace {

using Sizes = std::map<std::string, double>;

std::string shrunk(const std::vector<Knob>& knobs, double work, const std::function<std::optional<Cost>(Sizes)>& cost) {
  const auto estimate = [&](const std::vector<Knob>& changed) {
    Sizes sizes;
    for (const auto* list : {&knobs, &changed}) {
      for (const Knob& knob : *list) sizes[knob.name] = static_cast<double>(knob.values[0]);
    }
    return cost(sizes);
  };
  return describe_knobs(shrink(knobs, estimate({}).value(), {work, 1e18}, estimate).changed);
}

Cost convolution(Sizes sizes) {
  const double weights = sizes["channels"] * sizes["channels"];
  return {.complete = true,
          .work = sizes["batch_size"] * sizes["side"] * weights,
          .weight_bytes = weights,
          .first_input = {1, 1, 1}};
}

TEST(Shrink, TakesTheBatchFirstAndTheWeightsLast) {
  const std::vector<Knob> knobs = {{"channels", {512}}, {"side", {256}}, {"batch_size", {64}}, {"unused", {9000}}};
  const double image = 256.0 * 512 * 512;
  EXPECT_EQ(shrunk(knobs, 8 * image, convolution), "batch_size = 8");
  EXPECT_EQ(shrunk(knobs, image / 2, convolution), "side = 64, batch_size = 2");
  EXPECT_EQ(shrunk(knobs, image / 16, convolution), "channels = 256, side = 32, batch_size = 2");
}

TEST(Shrink, KeepsSizesEqualThatMustBe) {
  const auto square = [](Sizes sizes) -> std::optional<Cost> {
    if (sizes["m"] != sizes["n"]) return std::nullopt;
    return Cost{.complete = true, .work = sizes["m"] * sizes["n"]};
  };
  EXPECT_EQ(shrunk({{"m", {4095}}, {"n", {4095}}}, 1100 * 1100, square), "m = 1023, n = 1023");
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
