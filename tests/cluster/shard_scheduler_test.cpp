#include "cluster/shard_scheduler.hpp"

#include <gtest/gtest.h>

namespace kettlecorn {
namespace {

std::map<std::string, int64_t> hand_out(ShardScheduler& scheduler) {
  std::map<std::string, int64_t> turns;
  while (const auto placement = scheduler.next()) turns[placement->node] = placement->shard;
  return turns;
}

using Turns = std::map<std::string, int64_t>;

TEST(ShardScheduler, ALostNodesShardGoesToAnother) {
  ShardScheduler scheduler({0, 1});
  scheduler.ready("a", {});
  scheduler.ready("b", {});
  EXPECT_EQ(hand_out(scheduler), (Turns{{"a", 0}, {"b", 1}}));
  scheduler.lost("a");
  EXPECT_EQ(hand_out(scheduler), Turns());
  scheduler.succeeded("b");
  EXPECT_FALSE(scheduler.over());
  EXPECT_EQ(hand_out(scheduler), (Turns{{"b", 0}}));
  scheduler.succeeded("b");
  EXPECT_TRUE(scheduler.over());
  EXPECT_EQ(scheduler.given_up(), 0);
}

TEST(ShardScheduler, AShardGoesBackToTheNodeThatBeganIt) {
  ShardScheduler scheduler({0, 1, 2});
  scheduler.ready("a", {});
  scheduler.ready("b", {0, 7});
  EXPECT_EQ(hand_out(scheduler), (Turns{{"a", 1}, {"b", 0}}));
}

TEST(ShardScheduler, ANodeThatKeepsFailingGetsNoMore) {
  ShardScheduler scheduler({0, 1, 2});
  scheduler.ready("a", {});
  for (int failures = 0; failures < ShardScheduler::kFailuresOfNode; ++failures) {
    EXPECT_EQ(hand_out(scheduler).size(), 1);
    scheduler.failed("a");
  }
  EXPECT_TRUE(scheduler.is_retired("a"));
  EXPECT_EQ(hand_out(scheduler), Turns());
}

TEST(ShardScheduler, AShardThatKillsEveryNodeIsGivenUp) {
  ShardScheduler scheduler({0});
  for (int node = 0; node < ShardScheduler::kTriesOfShard; ++node) {
    EXPECT_FALSE(scheduler.over());
    scheduler.ready(std::to_string(node), {});
    EXPECT_EQ(hand_out(scheduler).size(), 1);
    scheduler.lost(std::to_string(node));
  }
  EXPECT_TRUE(scheduler.over());
  EXPECT_EQ(scheduler.given_up(), 1);
}

}  // namespace
}  // namespace kettlecorn
