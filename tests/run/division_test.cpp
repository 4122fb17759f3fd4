#include "run/division.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

namespace kettlecorn {
namespace {

struct Tally {
  std::vector<int64_t> items;
  std::vector<int64_t> opened;
};

// `actual` is how many items each group turns out to have.
Tally deal(int64_t shards, const std::vector<ItemGroup>& groups, const std::vector<int64_t>& actual) {
  Tally tally = {std::vector<int64_t>(shards), std::vector<int64_t>(shards)};
  for (int64_t id = 0; id < shards; ++id) {
    const Division division({id, shards}, groups);
    for (size_t group = 0; group < groups.size(); ++group) {
      tally.opened[id] += division.opens(group) ? 1 : 0;
      for (int64_t item = 0; item < actual[group]; ++item) tally.items[id] += division.takes(group, item) ? 1 : 0;
    }
  }
  return tally;
}

int64_t spread(const std::vector<int64_t>& counts) { return std::ranges::max(counts) - std::ranges::min(counts); }

TEST(Division, EachItemHasOneShardWhateverTheEstimates) {
  EXPECT_TRUE(rc::check([] {
    const auto shards = *rc::gen::inRange<int64_t>(1, 12);
    std::vector<ItemGroup> groups(*rc::gen::inRange<size_t>(1, 40));
    for (ItemGroup& group : groups) group = {*rc::gen::inRange<int64_t>(0, 5000), *rc::gen::inRange(0, 10) == 0};
    std::vector<Division> divisions;
    divisions.reserve(static_cast<size_t>(shards));
    for (int64_t id = 0; id < shards; ++id) divisions.emplace_back(Shard{id, shards}, groups);
    for (size_t group = 0; group < groups.size(); ++group) {
      const auto item = *rc::gen::inRange<int64_t>(0, 100);
      const auto takes = [&](const Division& one) { return one.opens(group) && one.takes(group, item); };
      RC_ASSERT(std::ranges::count_if(divisions, takes) == 1);
    }
  }));
}

TEST(Division, OneGroupIsDealtEvenlyThoughItsSizeIsUnknown) { EXPECT_EQ(spread(deal(64, {{53}}, {6401}).items), 1); }

TEST(Division, ThousandsOfSmallGroupsAreOpenedOnceEach) {
  const Tally tally = deal(20, std::vector<ItemGroup>(4000, {53}), std::vector<int64_t>(4000, 1));
  EXPECT_EQ(tally.opened, std::vector<int64_t>(20, 200));
  EXPECT_EQ(tally.items, tally.opened);
}

TEST(Division, AHugeGroupAmongSmallOnesIsShared) {
  std::vector<int64_t> actual(1000, 3);
  actual[500] = 3000;
  std::vector<ItemGroup> groups;
  groups.reserve(actual.size());
  for (const int64_t items : actual) groups.push_back({items});
  const Tally weighed = deal(10, groups, actual);
  EXPECT_LE(spread(weighed.items), 3);
  EXPECT_LE(std::ranges::max(weighed.opened), 102);

  groups.assign(1000, {53});
  groups[500].everywhere = true;
  EXPECT_LE(spread(deal(10, groups, actual).items), 3);
}

TEST(Division, AFewGroupsOfOneItemDoNotAllGoToTheFirstShard) {
  EXPECT_EQ(deal(4, std::vector<ItemGroup>(8, {53}), std::vector<int64_t>(8, 1)).items, std::vector<int64_t>(4, 2));
}

}  // namespace
}  // namespace kettlecorn
