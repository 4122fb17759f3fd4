#include "judge/ranks/collectives.hpp"

#include <gtest/gtest.h>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

CollectiveCall call(const char* name, int64_t bytes = 8, int peer = -1, const std::vector<int>& members = {0, 1}) {
  const std::vector<int64_t> sizes(members.size(), bytes);
  return {.name = name,
          .group = "0",
          .members = members,
          .peer = peer,
          .sends = sizes,
          .receives = sizes,
          .bytes = bytes,
          .line = 3};
}

CollectiveCall numbered(int64_t number, CollectiveCall call) {
  call.number = number;
  return call;
}

std::string mismatch_of(CollectiveCall first, CollectiveCall second) {
  CollectiveMatcher matcher(2);
  matcher.post(1, std::move(second));
  matcher.post(0, std::move(first));
  return matcher.mismatch().value_or(Finding()).message;
}

TEST(CollectiveMatcher, NamesWhatDiffersBetweenPairedCalls) {
  EXPECT_EQ(mismatch_of(call("all_reduce"), call("all_reduce")), "");
  EXPECT_TRUE(mismatch_of(call("all_reduce"), call("all_gather"))
                  .starts_with("rank 0 calls `all_reduce` on line 3 where rank 1 calls `all_gather` on line 3"));
  EXPECT_TRUE(contains(mismatch_of(call("broadcast", 8, 0), call("broadcast", 8, 1)), "their roots are 0 and 1"));
  EXPECT_TRUE(
      contains(mismatch_of(call("recv", 4, 1), call("send", 8, 0)), "rank 1 sends 8 bytes, and rank 0 expects 4"));
}

TEST(CollectiveMatcher, AcceptsUnevenPartsThatFitTogether) {
  CollectiveCall first = call("all_to_all");
  CollectiveCall second = call("all_to_all");
  first.sends = {8, 0};
  second.receives = {0, 8};
  EXPECT_EQ(mismatch_of(first, second), "");
}

TEST(CollectiveMatcher, KnowsWhomARankIsWaitingFor) {
  CollectiveMatcher matcher(3);
  matcher.post(0, numbered(5, call("barrier", 0, -1, {0, 1, 2})));
  matcher.wait(0, 5);
  matcher.post(2, call("barrier", 0, -1, {0, 1, 2}));
  matcher.post(1, call("all_reduce", 8, -1, {1, 2}));
  EXPECT_FALSE(matcher.mismatch());
  EXPECT_EQ(matcher.awaited_ranks(0), std::vector{1});
  EXPECT_EQ(matcher.leftover().value_or(Finding()).message,
            "rank 0 calls `barrier` on line 3, and rank 1 returned without joining it");
  matcher.post(1, numbered(1, call("barrier", 0, -1, {0, 1, 2})));
  EXPECT_TRUE(matcher.awaited_ranks(0).empty());
}

TEST(CollectiveMatcher, CountsCallsForOneRankAndBytesForAll) {
  CollectiveMatcher matcher(2);
  for (int i = 0; i < 6; ++i) matcher.post(i % 2, numbered(i, call("all_reduce")));
  matcher.post(0, numbered(9, call("all_reduce", 8, 7, {0, 99})));
  const std::vector<CollectiveUse> totals = matcher.totals();
  ASSERT_EQ(totals.size(), 1);
  EXPECT_EQ(totals[0].calls, 3);
  EXPECT_EQ(totals[0].bytes, 48);
}

}  // namespace
}  // namespace kettlecorn
