#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>

namespace kettlecorn::llm {

// Decides when a request may go: by the number in flight, the budget, and the server's wish for a pause. Thread-safe.
class Throttle {
 public:
  Throttle(int concurrency, int64_t budget, int64_t spent) : free_(concurrency), budget_(budget), spent_(spent) {}

  // Waits until fewer than `concurrency` are in flight. Requests in flight count as the `most` that they may cost, so
  // the budget is passed by one request at worst. Throws a UserError if it is spent, or it has been closed.
  void enter(int64_t most);
  void leave(int64_t most, int64_t cost);

  // Sleeps, and then until any pause is over. Throws a UserError as soon as it is closed.
  void wait(double seconds);
  // For every request.
  void pause(double seconds);
  // Throws a UserError with the first reason given, here and in every thread that waits or comes later.
  [[noreturn]] void close(const std::string& reason);

 private:
  using Clock = std::chrono::steady_clock;

  int free_;
  int64_t budget_;
  int64_t spent_;
  int64_t reserved_ = 0;
  Clock::time_point resume_;
  std::string reason_;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace kettlecorn::llm
