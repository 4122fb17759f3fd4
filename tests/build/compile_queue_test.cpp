#include "build/compile_queue.hpp"

#include <gmock/gmock.h>

#include <atomic>

#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

using testing::ElementsAre;

// Classes with these efforts, of which the last `few` may be held back.
struct Classes {
  std::vector<double> efforts;
  int64_t few = 0;
  std::atomic<int64_t> taken = 0;
  CompileQueue queue{[this]() -> std::optional<MinedClass> {
                       const int64_t number = taken++;
                       if (number >= std::ssize(efforts)) return std::nullopt;
                       return MinedClass{.record = {.number = number}, .effort = efforts[number]};
                     },
                     [this] { return std::ssize(efforts) - taken < few; }};
};

TEST(CompileQueue, OfTheLastClassesTheHeaviestGoEarly) {
  Classes classes{{1, 9, 2, 0, 7, 2, 8}, 5};
  std::vector<int64_t> order;
  while (const auto mined = classes.queue.next()) order.push_back(mined->record.number);
  EXPECT_THAT(order, ElementsAre(0, 1, 3, 6, 5, 4, 2));
}

TEST(CompileQueue, EveryClassIsHandedOutOnceAmongManyJobs) {
  Classes classes{std::vector<double>(2000, 1), 500};
  std::vector<std::atomic<int>> times(2000);
  parallel_for(16, 16, [&](size_t) {
    while (const auto mined = classes.queue.next()) ++times[mined->record.number];
  });
  EXPECT_TRUE(std::ranges::all_of(times, [](const auto& count) { return count == 1; }));
}

TEST(CompileQueue, NothingThatWasHeldBackIsHandedOutAfterAStop) {
  Classes classes{{1, 2, 3}, 3};
  EXPECT_TRUE(classes.queue.next());
  classes.queue.stop();
  EXPECT_FALSE(classes.queue.next());
}

}  // namespace
}  // namespace kettlecorn
