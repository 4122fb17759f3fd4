#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "util/clock.hpp"

namespace kettlecorn::env {

// The threads that do whatever takes time in proportion to a client's message. The shortest message goes first, and one
// thread takes only short ones, so a client with long messages delays no other's usual ones. Thread-safe.
class Readers {
 public:
  using Action = std::function<void()>;

  Readers();

  // Exactly one of the two is called, unless this object ends first. Neither may throw.
  void post(size_t bytes, Action read, Action give_up);
  // Gives up the messages that have waited this long for a thread.
  void expire(double seconds);

 private:
  struct Message {
    Action read;
    Action give_up;
    Stopwatch waiting;
  };

  void work(const std::stop_token& stop, size_t most_bytes);

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::multimap<size_t, Message> messages_;
  std::jthread for_short_;
  std::jthread for_any_;
};

}  // namespace kettlecorn::env
