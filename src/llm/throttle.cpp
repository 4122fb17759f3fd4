#include "llm/throttle.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"

namespace kettlecorn::llm {
namespace {

std::chrono::steady_clock::time_point after(double seconds) {
  return std::chrono::steady_clock::now() + std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000));
}

}  // namespace

void Throttle::enter(int64_t most) {
  std::unique_lock lock(mutex_);
  const auto is_spent = [&](int64_t tokens) { return budget_ > 0 && tokens >= budget_; };
  changed_.wait(lock,
                [&] { return !reason_.empty() || is_spent(spent_) || (free_ > 0 && !is_spent(spent_ + reserved_)); });
  if (!reason_.empty()) throw UserError(reason_);
  if (is_spent(spent_)) {
    throw UserError(
        fmt::format("the budget of {} tokens is spent; with a larger --budget the same command resumes", budget_));
  }
  --free_;
  reserved_ += most;
}

void Throttle::leave(int64_t most, int64_t cost) {
  const std::scoped_lock lock(mutex_);
  ++free_;
  reserved_ -= most;
  spent_ += cost;
  changed_.notify_all();
}

void Throttle::wait(double seconds) {
  const Clock::time_point end = after(seconds);
  std::unique_lock lock(mutex_);
  while (reason_.empty() && Clock::now() < std::max(end, resume_)) {
    const Clock::time_point until = std::max(end, resume_);
    changed_.wait_until(lock, until);
  }
  if (!reason_.empty()) throw UserError(reason_);
}

void Throttle::pause(double seconds) {
  const std::scoped_lock lock(mutex_);
  resume_ = std::max(resume_, after(seconds));
}

void Throttle::close(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (reason_.empty()) reason_ = reason;
  changed_.notify_all();
  throw UserError(reason_);
}

}  // namespace kettlecorn::llm
