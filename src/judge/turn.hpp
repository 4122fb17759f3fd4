#pragma once

#include <condition_variable>
#include <mutex>
#include <shared_mutex>

namespace kettlecorn {

// Who may use a GPU: many workers that are being checked, or one that is being timed.
//
// Emptying the GPU for a timing idles every other job, so timings are gathered: they hold checks back only once several
// wait, or one has waited a while, and then they all run in a row. std::shared_mutex would starve them instead.
class Turn {
 public:
  void lock();
  void unlock();
  void lock_shared();
  void unlock_shared();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int checking_ = 0;
  int waiting_to_time_ = 0;
  bool timing_ = false;
  bool closed_ = false;  // to new checks
};

using SharedTurn = std::shared_lock<Turn>;

}  // namespace kettlecorn
