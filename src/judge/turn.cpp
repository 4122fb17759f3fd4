#include "judge/turn.hpp"

#include <chrono>

namespace kettlecorn {
namespace {

constexpr int kWorthEmptying = 4;
constexpr std::chrono::seconds kPatience{1};

}  // namespace

void Turn::lock() {
  std::unique_lock lock(mutex_);
  const auto is_free = [&] { return checking_ == 0 && !timing_; };
  if (++waiting_to_time_ >= kWorthEmptying || !changed_.wait_for(lock, kPatience, is_free)) closed_ = true;
  changed_.wait(lock, is_free);
  --waiting_to_time_;
  timing_ = closed_ = true;
}

void Turn::unlock() {
  const std::lock_guard lock(mutex_);
  timing_ = false;
  // This ends: a job must be checked before it can wait to be timed.
  closed_ = waiting_to_time_ > 0;
  changed_.notify_all();
}

void Turn::lock_shared() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !closed_; });
  ++checking_;
}

void Turn::unlock_shared() {
  const std::lock_guard lock(mutex_);
  if (--checking_ == 0) changed_.notify_all();
}

}  // namespace kettlecorn
