#include "judge/turnstile.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

TEST(Turnstile, LetsInNoMoreThanItHasPlacesFor) {
  Turnstile turnstile(2, std::chrono::hours(1));
  std::atomic<int> inside = 0;
  parallel_for(200, 8, [&](size_t) {
    const Turnstile::Turn turn(turnstile);
    EXPECT_LE(++inside, 2);
    std::this_thread::yield();
    --inside;
  });
}

TEST(Turnstile, OneThatNeverLeavesStopsNobody) {
  Turnstile turnstile(1, std::chrono::milliseconds(10));
  const Turnstile::Turn stuck(turnstile);
  const Turnstile::Turn next(turnstile);
}

}  // namespace
}  // namespace kettlecorn
