#include "tuning/tuning.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace kettlecorn {
namespace {

// Kernel `a` has four launches, of which the second cannot be written, and `b` has three.
std::optional<std::string> write(const LaunchPicks& picks) {
  if (picks.of("a") == 1) return std::nullopt;
  return fmt::format("a{} b{}", picks.of("a") < 4 ? picks.of("a") : 0, picks.of("b") < 3 ? picks.of("b") : 0);
}

std::string tuned_with(const std::vector<KernelTimes>& times) {
  return tuned_candidate(write, [&](const std::vector<std::string>& candidates) {
    EXPECT_EQ(candidates, (std::vector<std::string>{"a0 b0", "a2 b2", "a3 b0"}));
    return times;
  });
}

TEST(Tuning, EachKernelGetsItsOwnQuickestLaunch) {
  EXPECT_EQ(tuned_with({{{"a", 9}, {"b", 5}}, {{"a", 8}, {"b", 2}}, {{"a", 4}, {"b", 5}}}), "a3 b2");
}

TEST(Tuning, AGainWithinNoiseChangesNothing) {
  EXPECT_EQ(tuned_with({{{"a", 100}, {"b", 5}}, {{"a", 99}, {"b", 6}}, {{"a", 98}, {"b", 5}}}), "a0 b0");
}

TEST(Tuning, ACandidateThatDidNotRunIsPassedOver) {
  EXPECT_EQ(tuned_with({{{"a", 9}, {"b", 5}}, {}, {{"a", 4}, {"b", 5}}}), "a3 b0");
  EXPECT_EQ(tuned_with({{}, {}, {}}), "a0 b0");
}

TEST(Tuning, NothingIsMeasuredIfThereIsNoChoice) {
  EXPECT_EQ(tuned_candidate([](const LaunchPicks&) { return "same"; }, {}), "same");
}

}  // namespace
}  // namespace kettlecorn
