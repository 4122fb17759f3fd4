#include "build/compile_queue.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <numeric>

#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

using testing::ElementsAre;

// Classes with these efforts. Equal ones are copies, and one of 0 has no task.
struct Classes {
  std::vector<double> efforts;
  size_t most_held = 0;
  int64_t slow_source = -1;  // the class that is not ready until it is waited for
  std::atomic<int64_t> taken = 0;
  CompileQueue queue{[this]() -> std::optional<MinedClass> {
                       const int64_t number = taken++;
                       if (number >= std::ssize(efforts)) return std::nullopt;
                       MinedClass mined = {.record = {.number = number}, .effort = efforts[number]};
                       if (mined.effort > 0) mined.task.emplace(Task({"task"}, "", "Model"));
                       return mined;
                     },
                     [this] { return taken < std::ssize(efforts) && taken != slow_source; }, most_held};

  std::vector<int64_t> order() {
    std::vector<int64_t> numbers;
    for (auto copies = queue.next(); !copies.empty(); copies = queue.next()) {
      for (const MinedClass& mined : copies) numbers.push_back(mined.record.number);
    }
    return numbers;
  }
};

TEST(CompileQueue, TheHeaviestGoEarlyAmongThoseThatAreHeldBack) {
  EXPECT_THAT(Classes({1, 9, 2, 0, 7, 3, 8}, 9).order(), ElementsAre(3, 1, 0, 6, 2, 4, 5));
  EXPECT_THAT(Classes({1, 9, 2, 0}, 0).order(), ElementsAre(0, 1, 2, 3));
}

TEST(CompileQueue, WhatIsHeldBackIsCompiledWhileASourceIsRead) {
  EXPECT_THAT(Classes({1, 2, 9}, 9, 2).order(), ElementsAre(1, 0, 2));
}

TEST(CompileQueue, CopiesGoToOneJob) { EXPECT_EQ(Classes({5, 1, 5}, 9).queue.next().size(), 2); }

TEST(CompileQueue, EveryClassIsHandedOutOnceAmongManyJobs) {
  Classes classes{std::vector<double>(2000), 500};
  std::iota(classes.efforts.begin(), classes.efforts.end(), 0);
  std::vector<std::atomic<int>> times(2000);
  parallel_for(16, 16, [&](size_t) {
    for (const int64_t number : classes.order()) ++times[number];
  });
  EXPECT_TRUE(std::ranges::all_of(times, [](const auto& count) { return count == 1; }));
}

TEST(CompileQueue, NothingThatWasHeldBackIsHandedOutAfterAStop) {
  Classes classes{{1, 2, 3}, 3};
  EXPECT_FALSE(classes.queue.next().empty());
  classes.queue.stop();
  EXPECT_TRUE(classes.queue.next().empty());
}

}  // namespace
}  // namespace kettlecorn
