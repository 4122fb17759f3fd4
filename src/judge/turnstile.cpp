#include "judge/turnstile.hpp"

#include <algorithm>

namespace kettlecorn {

Turnstile::Turn::Turn(Turnstile& turnstile) : turnstile_(turnstile) {
  std::unique_lock lock(turnstile.mutex_);
  expiry_ = turnstile.expiries_.insert(turnstile.expiries_.end(), Clock::time_point::max());
  const auto counts = [](Clock::time_point expiry) { return expiry > Clock::now(); };
  while (std::count_if(turnstile.expiries_.begin(), expiry_, counts) >= turnstile.places_) {
    turnstile.changed_.wait_for(lock, turnstile.longest_stay_ / 4);
  }
  *expiry_ = Clock::now() + turnstile.longest_stay_;
}

Turnstile::Turn::~Turn() {
  const std::lock_guard lock(turnstile_.mutex_);
  turnstile_.expiries_.erase(expiry_);
  turnstile_.changed_.notify_all();
}

}  // namespace kettlecorn
