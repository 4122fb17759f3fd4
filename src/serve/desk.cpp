#include "serve/desk.hpp"

#include <cstdio>

namespace kettlecorn::env {
namespace {

constexpr std::chrono::milliseconds kTick{100};

// One request's failure must not end every episode.
void run(const Desk::Errand& errand) {
  try {
    errand();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kettlecorn: %s\n", error.what());
  }
}

}  // namespace

void Desk::post(Errand errand) {
  const std::scoped_lock lock(mutex_);
  errands_.push_back(std::move(errand));
  posted_.notify_one();
}

void Desk::open(Errand tick) {
  thread_ = std::jthread([this, tick = std::move(tick)](const std::stop_token& stop) {
    auto next_tick = std::chrono::steady_clock::now();
    while (!stop.stop_requested()) {
      if (std::chrono::steady_clock::now() >= next_tick) {
        run(tick);
        next_tick = std::chrono::steady_clock::now() + kTick;
      }
      std::unique_lock lock(mutex_);
      if (!posted_.wait_until(lock, stop, next_tick, [&] { return !errands_.empty(); })) continue;
      const Errand errand = std::move(errands_.front());
      errands_.pop_front();
      lock.unlock();
      run(errand);
    }
  });
}

void Desk::close() { thread_ = {}; }

}  // namespace kettlecorn::env
