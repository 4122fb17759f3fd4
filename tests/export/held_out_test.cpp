#include "export/held_out.hpp"

#include <gmock/gmock.h>

#include <numeric>

namespace kettlecorn::exporting {
namespace {

// Changes one value in each of the first `count` bands, which is the hardest case to find.
Sketch changed(Sketch sketch, size_t count, size_t offset) {
  for (size_t band = 0; band < count; ++band) sketch.at(band * 6 + offset) += 1000;
  return sketch;
}

TEST(FindLikeHeldOut, FindsNearTextsAndNoFurther) {
  Sketch first{};
  std::iota(first.begin(), first.end(), 0);
  const Sketch near = changed(first, 20, 0);
  const std::vector<SplitTask> tasks = {{true, first},
                                        {false, near},
                                        {false, changed(near, 20, 1)},
                                        {false, first},
                                        {false, changed(changed(first, 20, 2), 1, 3)},
                                        {true, std::nullopt},
                                        {false, std::nullopt}};
  EXPECT_THAT(find_like_held_out(tasks), testing::ElementsAre(false, true, false, true, false, false, false));
}

}  // namespace
}  // namespace kettlecorn::exporting
