#include "report/near_misses.hpp"

#include <gmock/gmock.h>

namespace kettlecorn {
namespace {

using testing::ElementsAre;

TEST(NearMisses, ComeNearestFirstAndOnce) {
  const std::vector<std::string_view> names = {"BasicBlock", "Blocks", "Block", "Block", "Clock", "Linear", "B"};
  EXPECT_THAT(near_misses("block", names, 9), ElementsAre("Block", "Blocks", "Clock", "BasicBlock"));
  EXPECT_THAT(near_misses("Lienar", names, 9), ElementsAre("Linear"));
  EXPECT_THAT(near_misses("block", names, 1), ElementsAre("Block"));
  EXPECT_THAT(near_misses("Softmax", names, 9), ElementsAre());
}

}  // namespace
}  // namespace kettlecorn
