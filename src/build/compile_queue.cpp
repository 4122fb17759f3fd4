#include "build/compile_queue.hpp"

namespace kettlecorn {

std::vector<MinedClass> CompileQueue::next() {
  std::unique_lock lock(mutex_);
  while (!stopped_ && (held_.empty() || (held_.size() <= most_held_ && is_ready_()))) {
    lock.unlock();
    std::optional<MinedClass> mined = mine_next_();
    if (mined && !mined->task) return {std::move(*mined)};
    lock.lock();
    if (!mined) break;
    const std::tuple key(mined->effort, mined->record.id, mined->precision);
    held_.emplace(key, std::move(*mined));
  }
  if (stopped_ || held_.empty()) return {};
  heaviest_next_ = !heaviest_next_;
  const auto [first, end] = held_.equal_range((heaviest_next_ ? std::prev(held_.end()) : held_.begin())->first);
  std::vector<MinedClass> copies;
  for (auto entry = first; entry != end; ++entry) copies.push_back(std::move(entry->second));
  held_.erase(first, end);
  return copies;
}

void CompileQueue::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
}

}  // namespace kettlecorn
