#include "judge/allowance.hpp"

#include <gtest/gtest.h>

namespace kettlecorn {
namespace {

using Excess = Allowance::Excess;

constexpr AllowanceTerms kFp32 = {.tolerance = 0.01, .own_inputs = true};
constexpr AllowanceTerms kBf16 = {.tolerance = 0.01, .roundoff = 0x1p-8, .own_inputs = true};

// Of an output whose rms is 1, and whose elements are all too large by `share`.
Distance scaled_by(double share, double count) {
  return {.ratio = 0.75 * share,
          .count = count,
          .want_rms = 1,
          .error_rms = share,
          .along = share,
          .along_spread = share / std::sqrt(count)};
}

Distance scattered(double ratio, double rms, double beyond = 0) {
  return {.ratio = ratio, .beyond = beyond, .count = 1e4, .want_rms = 1, .error_rms = rms};
}

Noise noise_of(const Distance& distance) {
  Noise noise;
  noise.add(distance);
  return noise;
}

TEST(Allowance, RefusesABiasThatItWouldPassAsScatter) {
  const Allowance allowance = allow(true, 1, noise_of(scattered(0.004, 0.002)), kBf16).value();
  EXPECT_EQ(allowance.excess(scattered(0.02, 0.012)), Excess::None);
  EXPECT_EQ(allowance.excess(scaled_by(0.012, 1e4)), Excess::Bias);
  EXPECT_EQ(allowance.excess(scattered(0.025, 0.03)), Excess::Norm);
  EXPECT_EQ(allowance.excess(scattered(0.04, 0.001)), Excess::Element);
}

TEST(Allowance, SeesNoBiasInOneNumber) {
  const Allowance allowance = allow(true, 1, {}, kBf16).value();
  EXPECT_EQ(allowance.excess(scaled_by(0.012, 1)), Excess::None);
  EXPECT_EQ(allowance.excess(scaled_by(0.025, 1)), Excess::Norm);
}

TEST(Allowance, FollowsTheTolerance) {
  AllowanceTerms terms = kFp32;
  EXPECT_EQ(allow(true, 1, {}, terms).value().excess(scaled_by(0.005, 1e4)), Excess::None);
  terms.tolerance = 0.004;
  EXPECT_EQ(allow(true, 1, {}, terms).value().excess(scaled_by(0.005, 1e4)), Excess::Bias);
}

TEST(Allowance, CountsOutliersWhereRoundingThrowsElementsOff) {
  const Noise flips = noise_of(scattered(INFINITY, 0.03, 10));
  const Allowance allowance = allow(true, 1, flips, kBf16).value();
  EXPECT_EQ(allowance.excess(scattered(INFINITY, 0.04, 20)), Excess::None);
  EXPECT_EQ(allowance.excess(scattered(INFINITY, 0, 1e4)), Excess::Element);  // all NaN, which adds nothing to the rms

  AllowanceTerms varied = kBf16;
  varied.own_inputs = false;
  EXPECT_FALSE(allow(true, 1, flips, varied));
  EXPECT_FALSE(allow(true, 1, noise_of(scattered(3, 0.9, 9e3)), kBf16));
}

TEST(Allowance, HoldsIntegersExactlyUnlessTheReferenceHasTies) {
  const Distance one_differs = scattered(INFINITY, 0.01, 1);
  EXPECT_EQ(allow(false, 50, {}, kBf16).value().excess(one_differs), Excess::Element);
  EXPECT_EQ(allow(false, 50, noise_of(one_differs), kBf16).value().excess(one_differs), Excess::None);
}

TEST(Allowance, HoldsASmallMemberToItsOwnSize) {
  Distance distance = scattered(1e-3, 1e-4);
  distance.member.ratio = 0.5;
  EXPECT_EQ(allow(true, 1, {}, kFp32).value().excess(distance), Excess::Member);
  EXPECT_EQ(allow(true, 1, noise_of(distance), kFp32).value().excess(distance), Excess::None);
}

}  // namespace
}  // namespace kettlecorn
