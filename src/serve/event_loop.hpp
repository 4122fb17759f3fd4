#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace kettlecorn::env {

// A thread that runs the callbacks that other threads post to it. Episodes and the queue are touched only on the
// server's main loop, so they need no lock.
class EventLoop {
 public:
  using Callback = std::function<void()>;

  // Thread-safe.
  void post(Callback callback);

  // Runs the callbacks in order, and `tick` about ten times a second.
  void start(Callback tick);
  // Waits for the callback that is running. Later ones are never run.
  void stop();

 private:
  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<Callback> callbacks_;
  std::jthread thread_;
};

}  // namespace kettlecorn::env
