#include "judge/turn.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

TEST(Turn, TimesAloneAndLetsEveryJobFinish) {
  Turn turn;
  std::atomic<int> users = 0;
  std::atomic<int> timed_alone = 0;
  parallel_for(200, 8, [&](size_t) {
    for (int step = 0; step < 3; ++step) {
      const SharedTurn shared(turn);
      ++users;
      std::this_thread::yield();
      --users;
    }
    const std::unique_lock alone(turn);
    const int before = users++;
    std::this_thread::yield();
    if (--users == 0 && before == 0) ++timed_alone;
  });
  EXPECT_EQ(timed_alone, 200);
}

}  // namespace
}  // namespace kettlecorn
