#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace kettlecorn::env {

// The one thread that touches episodes and the queue, so that neither needs a lock. The network's thread and those that
// judge leave their errands here.
class Desk {
 public:
  using Errand = std::function<void()>;

  // Thread-safe.
  void post(Errand errand);

  // Runs the errands in order, and `tick` about ten times a second.
  void open(Errand tick);
  // Waits for the errand in hand. Later ones are never run.
  void close();

 private:
  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<Errand> errands_;
  std::jthread thread_;
};

}  // namespace kettlecorn::env
