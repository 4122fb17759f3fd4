#include "util/clock.hpp"

#include <csignal>
#include <mutex>
#include <thread>

namespace kettlecorn {
namespace {

using Seconds = std::chrono::duration<double>;

// SIGSTOP and a frozen cgroup cannot be caught. So a thread reads the clock often, and a long gap between two readings
// means that the process was not running.
class RunningClock {
 public:
  RunningClock() {
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);  // the thread inherits this, and leaves signals to the others
    std::thread([this] {
      for (;; std::this_thread::sleep_for(kInterval)) read();
    }).detach();
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  double read() {
    const std::lock_guard lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    const Seconds gap = now - last_reading_;
    last_reading_ = now;
    total_ += gap > kLongestGap ? kInterval : gap;
    return total_.count();
  }

 private:
  static constexpr Seconds kInterval{0.05};
  static constexpr Seconds kLongestGap{0.4};

  std::mutex mutex_;
  std::chrono::steady_clock::time_point last_reading_ = std::chrono::steady_clock::now();
  Seconds total_{0};
};

}  // namespace

double running_seconds() {
  static auto* const clock = new RunningClock;  // never destroyed, since its thread runs until the process ends
  return clock->read();
}

}  // namespace kettlecorn
