#include "judge/gpu_lock.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <shared_mutex>
#include <thread>

#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

TEST(GpuLock, TimesAloneAndLetsEveryJobFinish) {
  GpuLock lock;
  std::atomic<int> users = 0;
  std::atomic<int> timed_alone = 0;
  parallel_for(200, 8, [&](size_t) {
    for (int step = 0; step < 3; ++step) {
      const std::shared_lock shared(lock);
      ++users;
      std::this_thread::yield();
      --users;
    }
    const std::unique_lock alone(lock);
    const int before = users++;
    std::this_thread::yield();
    if (--users == 0 && before == 0) ++timed_alone;
  });
  EXPECT_EQ(timed_alone, 200);
}

}  // namespace
}  // namespace kettlecorn
