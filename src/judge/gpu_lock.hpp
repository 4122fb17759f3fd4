#pragma once

#include <condition_variable>
#include <mutex>

namespace kettlecorn {

// A GPU's reader-writer lock: shared by workers that are being checked, and exclusive for one that is being timed.
//
// A timing idles every other job, so timings are batched: they block new checks only once several wait, or one has
// waited a while, and then they all run in a row. With std::shared_mutex they could starve.
class GpuLock {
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

}  // namespace kettlecorn
