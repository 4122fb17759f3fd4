#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>

namespace kettlecorn {

// Lets a few threads in at a time, in the order of their coming. One that stays too long no longer counts, so a worker
// that hangs cannot stop the others.
class Turnstile {
 public:
  using Clock = std::chrono::steady_clock;

  // The constructor waits for its turn.
  class Turn {
   public:
    explicit Turn(Turnstile& turnstile);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    Turnstile& turnstile_;
    std::list<Clock::time_point>::iterator expiry_;
  };

  Turnstile(int places, Clock::duration longest_stay) : places_(places), longest_stay_(longest_stay) {}

 private:
  int places_;
  Clock::duration longest_stay_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Clock::time_point> expiries_;  // in the order of coming; never, for those that wait
};

}  // namespace kettlecorn
