#include "build/agenda.hpp"

namespace kettlecorn {

std::optional<Begun> Agenda::next() {
  while (std::optional<Begun> begun = begin_next_()) {
    if (begun->effort == 0 || !near_end_()) return begun;
    const std::scoped_lock lock(mutex_);
    held_.emplace(begun->effort, std::move(*begun));
  }
  const std::scoped_lock lock(mutex_);
  if (stopped_ || held_.empty()) return std::nullopt;
  heavy_turn_ = !heavy_turn_;
  return std::move(held_.extract(heavy_turn_ ? held_.begin() : std::prev(held_.end())).mapped());
}

void Agenda::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
}

}  // namespace kettlecorn
