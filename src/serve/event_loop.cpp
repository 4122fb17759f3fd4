#include "serve/event_loop.hpp"

#include <cstdio>

namespace kettlecorn::env {
namespace {

constexpr std::chrono::milliseconds kTick{100};

// One request's failure must not end every episode.
void run(const EventLoop::Callback& callback) {
  try {
    callback();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kettlecorn: %s\n", error.what());
  }
}

}  // namespace

void EventLoop::post(Callback callback) {
  const std::scoped_lock lock(mutex_);
  callbacks_.push_back(std::move(callback));
  posted_.notify_one();
}

void EventLoop::start(Callback tick) {
  thread_ = std::jthread([this, tick = std::move(tick)](const std::stop_token& token) {
    auto next_tick = std::chrono::steady_clock::now();
    while (!token.stop_requested()) {
      if (std::chrono::steady_clock::now() >= next_tick) {
        run(tick);
        next_tick = std::chrono::steady_clock::now() + kTick;
      }
      std::unique_lock lock(mutex_);
      if (!posted_.wait_until(lock, token, next_tick, [&] { return !callbacks_.empty(); })) continue;
      const Callback callback = std::move(callbacks_.front());
      callbacks_.pop_front();
      lock.unlock();
      run(callback);
    }
  });
}

void EventLoop::stop() { thread_ = {}; }

}  // namespace kettlecorn::env
