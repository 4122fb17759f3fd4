#include "judge/gpu_lock.hpp"

#include <chrono>

namespace kettlecorn {
namespace {

constexpr int kTimingsInBatch = 4;
constexpr std::chrono::seconds kLongestWait{1};

}  // namespace

void GpuLock::lock() {
  std::unique_lock lock(mutex_);
  const auto is_free = [&] { return checking_ == 0 && !timing_; };
  if (++waiting_to_time_ >= kTimingsInBatch || !changed_.wait_for(lock, kLongestWait, is_free)) closed_ = true;
  changed_.wait(lock, is_free);
  --waiting_to_time_;
  timing_ = closed_ = true;
}

void GpuLock::unlock() {
  const std::lock_guard lock(mutex_);
  timing_ = false;
  // Checks cannot starve, since a job must be checked before it can wait to be timed.
  closed_ = waiting_to_time_ > 0;
  changed_.notify_all();
}

void GpuLock::lock_shared() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !closed_; });
  ++checking_;
}

void GpuLock::unlock_shared() {
  const std::lock_guard lock(mutex_);
  if (--checking_ == 0) changed_.notify_all();
}

}  // namespace kettlecorn
