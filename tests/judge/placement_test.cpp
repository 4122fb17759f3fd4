#include "judge/placement.hpp"

#include <gtest/gtest.h>

#include "util/error.hpp"

namespace kettlecorn {
namespace {

TEST(Placement, FollowsTheNumberOfGpus) {
  Pool pool({}, {});
  ComputeDevice cpu(pool, std::nullopt);
  std::list<ComputeDevice> gpus;
  std::vector<ComputeDevice*> four;
  for (const char* id : {"a", "b", "c", "d"}) four.push_back(&gpus.emplace_back(pool, GpuInfo{.id = id}));
  EXPECT_EQ(Placement::for_group(0, {&cpu}).ranks, 2);
  EXPECT_EQ(Placement::for_group(1, {&cpu}).report()->placement, "cpu");
  EXPECT_EQ(Placement::for_group(0, {four[0]}).report()->placement, "shared_gpu");
  EXPECT_EQ(Placement::for_group(8, four).ranks_per_device(), 8);
  EXPECT_EQ(Placement::for_group(0, four).ranks, 4);
  const Placement three = Placement::for_group(3, four);
  EXPECT_EQ(three.report()->placement, "gpu_per_rank");
  EXPECT_EQ(&three.device(2), four[2]);
  EXPECT_FALSE(Placement{{four[0]}}.report());
  EXPECT_TRUE(Placement{{four[0]}}.has_gpu_per_rank());
}

TEST(Placement, ReadsShapes) {
  EXPECT_EQ(parse_shape("512, 64"), (Shape{512, 64}));
  EXPECT_EQ(parse_shape("8x16X2"), (Shape{8, 16, 2}));
  for (const char* bad : {"8,", "0,4", "big", "-1"}) EXPECT_THROW(parse_shape(bad), UserError) << bad;
}

}  // namespace
}  // namespace kettlecorn
