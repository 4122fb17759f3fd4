#include "judge/error_pattern.hpp"

#include <gtest/gtest.h>

#include <numeric>

namespace kettlecorn {
namespace {

ErrorPattern::Axis range(int64_t first, int64_t end) {
  Shape indices(end - first);
  std::iota(indices.begin(), indices.end(), first);
  return {indices, end - 1};
}

std::string describe(const ErrorPattern& pattern) {
  return describe_pattern({.path = "output", .shape = Shape{16, 1000}}, pattern);
}

TEST(ErrorPattern, NamesATail) {
  EXPECT_EQ(describe({.count = 128, .axes = {range(0, 16), range(992, 1000)}}),
            ". The errors lie in output[:, 992:1000], at the end of axis 1: check masks, loops and the grid");
}

TEST(ErrorPattern, SaysNothingOfScatteredErrors) {
  EXPECT_EQ(describe({.count = 4, .axes = {{{2, 7, 13}, 13}, {{90, 311, 640, 877}, 877}}}), "");
}

TEST(ErrorPattern, NamesTheLanesOfEachBlock) {
  const ErrorPattern::Axis ends = {{62, 63, 126, 127, 190, 191, 958, 959}, 959};
  EXPECT_NE(describe({.count = 20, .axes = {range(0, 16), ends}}).find("modulo 64, is 62 to 63"), std::string::npos);
}

TEST(ErrorPattern, PrefersTheSimplestGuessThatFits) {
  ErrorPattern pattern = {
      .count = 16000,
      .axes = {range(0, 16), range(0, 1000)},
      .guesses = {{.kind = ErrorPattern::Guess::Kind::Offset, .residual = 0.9},
                  {.kind = ErrorPattern::Guess::Kind::Factor, .residual = 0.05, .value = 2},
                  {.kind = ErrorPattern::Guess::Kind::Factor, .residual = 0.04, .axis = 0, .varies = true}}};
  EXPECT_EQ(describe(pattern), ". It is the right answer times a constant factor of 2");
  pattern.guesses[1].residual = 0.5;
  EXPECT_EQ(describe(pattern), ". It is off by a factor that depends only on the index on axis 0");
  pattern.guesses[2].residual = NAN;
  EXPECT_EQ(describe(pattern), "");
}

}  // namespace
}  // namespace kettlecorn
