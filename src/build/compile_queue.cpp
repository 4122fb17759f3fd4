#include "build/compile_queue.hpp"

namespace kettlecorn {

std::optional<MinedClass> CompileQueue::next() {
  while (std::optional<MinedClass> mined = mine_next_()) {
    if (mined->effort == 0 || !near_end_()) return mined;
    const std::scoped_lock lock(mutex_);
    held_.emplace(mined->effort, std::move(*mined));
  }
  const std::scoped_lock lock(mutex_);
  if (stopped_ || held_.empty()) return std::nullopt;
  heaviest_next_ = !heaviest_next_;
  return std::move(held_.extract(heaviest_next_ ? held_.begin() : std::prev(held_.end())).mapped());
}

void CompileQueue::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
}

}  // namespace kettlecorn
