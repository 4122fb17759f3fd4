#include "inductor/sizes.hpp"

#include <gmock/gmock.h>

namespace kettlecorn::inductor {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::IsEmpty;
using testing::Le;
using testing::Ne;
using testing::Not;

TEST(Sizes, TriesOnlyTheAxesOfItsGenerality) {
  const auto varies = Not(IsEmpty());
  EXPECT_THAT(sizes_to_try({2, 1, 9, 0}, Generality::AnySize), ElementsAre(varies, IsEmpty(), varies, IsEmpty()));
  EXPECT_THAT(sizes_to_try({2, 9}, Generality::AnyBatch), ElementsAre(varies, IsEmpty()));
  EXPECT_THAT(sizes_to_try({2, 9}, Generality::Fixed), Each(IsEmpty()));
}

TEST(Sizes, TriesOtherSizesThatStayAffordable) {
  for (std::int64_t size = 2; size < 100; ++size) {
    EXPECT_THAT(sizes_to_try({size, size}, Generality::AnySize),
                Each(AllOf(Not(IsEmpty()), Each(AllOf(Ge(2), Ne(size), Le(2 * size))))));
  }
}

TEST(Sizes, SubstitutesWholeNamesOnce) {
  EXPECT_EQ(substitute("s1*s10 + (ps1 // 2)", {{"s1", "s10.shape[0]"}, {"s10", "n"}}), "s10.shape[0]*n + (ps1 // 2)");
}

}  // namespace
}  // namespace kettlecorn::inductor
