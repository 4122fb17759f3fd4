#include "judge/timing.hpp"

#include <gtest/gtest.h>

#include "util/json.hpp"

namespace kettlecorn {
namespace {

TEST(Timing, TakesMediansAndAnIntervalThatWidensWithNoise) {
  const Timing steady = summarise_rounds({4, 4, 4, 4, 4}, {2, 2, 2, 2, 2});
  EXPECT_EQ(steady.speedup_low, 2);
  EXPECT_EQ(steady.speedup_high, 2);
  const Timing noisy = summarise_rounds({4, 4, 4, 4, 4}, {1.5, 2, 90, 2.5, 1});
  EXPECT_EQ(noisy.candidate_ms, 2);
  EXPECT_LT(noisy.speedup_low, 1.7);
  EXPECT_GT(noisy.speedup_high, 2.5);
}

TEST(Verdict, HasItsFixedFieldsAndSurvivesJson) {
  const Verdict verdict{.status = Status::Correct, .pure = false, .speedup = 2, .timing = summarise_rounds({4}, {2})};
  const Json json = verdict_to_json(verdict);
  for (const char* field : {"candidate", "status", "reason", "message", "device", "pure", "kernel_share", "max_error",
                            "speedup", "timing", "shrunk", "sandbox"}) {
    EXPECT_TRUE(json.contains(field)) << field;
  }
  EXPECT_TRUE(json["max_error"].is_null());
  EXPECT_EQ(verdict_to_json(verdict_from_json(json)), json);
}

}  // namespace
}  // namespace kettlecorn
