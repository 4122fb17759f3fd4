#include "executor/shadow.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "executor/run/reports.hpp"

namespace kettlecorn::executor {
namespace {

bool all_clean(std::span<const Shadow::State> states) {
  uint8_t any = 0;
  for (const Shadow::State state : states) any |= static_cast<uint8_t>(state);
  return any == 0;
}

}  // namespace

Shadow::Shadow(std::byte* base, size_t bytes, size_t element_bytes)
    : base_(base), shift_(std::min(3, std::countr_zero(element_bytes))), count_(bytes >> shift_) {}

std::span<Shadow::State> Shadow::states_of(const std::byte* begin, size_t bytes) const {
  State* states = states_.load(std::memory_order_acquire);
  if (states == nullptr || bytes == 0) return {};
  const auto offset = static_cast<size_t>(begin - base_);
  return {states + (offset >> shift_), states + std::min(count_, ((offset + bytes - 1) >> shift_) + 1)};
}

void Shadow::activate() {
  if (!storage_) storage_ = std::make_unique<State[]>(count_);
  states_.store(storage_.get(), std::memory_order_release);
  clean_before_ = 0;
}

void Shadow::mark_unwritten(const std::byte* begin, size_t bytes) {
  if (bytes == 0) return;
  activate();
  std::memcpy(&poison_, begin, std::min(bytes, size_t{1} << shift_));
  std::ranges::fill(states_of(begin, bytes), State::unwritten);
}

void Shadow::forget_unconfirmed(bool poison_is_distinctive) {
  log_.clear();
  const std::span<State> states = states_of(base_, count_ << shift_);
  if (!poison_is_distinctive) std::ranges::fill(states, State::clean);
  if (has_derived_.exchange(false)) std::ranges::replace(states, State::derived, State::clean);
}

// Each call goes on from where the last one stopped, so all of them together read the states once.
bool Shadow::settle() {
  constexpr size_t kStretch = 256;
  if (!storage_) return false;
  size_t at = clean_before_;
  for (; at < count_; at += kStretch) {
    const size_t length = std::min(kStretch, count_ - at);
    if (all_clean({storage_.get() + at, length})) continue;
    const std::byte* begin = base_ + (at << shift_);
    if (state_of(begin, length << shift_) != State::clean) break;
    mark_clean(begin, length << shift_);
  }
  clean_before_ = at;
  if (at < count_) return true;
  states_ = nullptr;
  storage_.reset();
  has_derived_ = false;
  return false;
}

bool Shadow::may_hold_garbage(const std::byte* begin, size_t bytes) const {
  return !all_clean(states_of(begin, bytes));
}

Shadow::State Shadow::state_of(const std::byte* element, size_t bytes) const {
  for (const State& state : states_of(element, bytes)) {
    if (state == State::clean) continue;
    const std::byte* held = base_ + (static_cast<size_t>(&state - storage_.get()) << shift_);
    if (state == State::derived || std::memcmp(held, &poison_, size_t{1} << shift_) == 0) return state;
  }
  return State::clean;
}

void Shadow::mark_clean(const std::byte* begin, size_t bytes) {
  std::ranges::fill(states_of(begin, bytes), State::clean);
}

void Shadow::mark_derived(const std::byte* element, size_t bytes, const GarbageSource& source) {
  if (!has_derived_.load(std::memory_order_acquire)) {
    const std::scoped_lock lock(mutex_);
    activate();
    source_ = source;
    has_derived_ = true;
  }
  clean_before_.store(0, std::memory_order_relaxed);
  std::ranges::fill(states_of(element, bytes), State::derived);
}

void Shadow::log_store(const std::byte* begin, size_t bytes, const std::string& kernel, const SourceLine& where) {
  const auto offset = static_cast<size_t>(begin - base_);
  const size_t end = std::min(count_, ((offset + bytes - 1) >> shift_) + 1);
  log_.record(offset >> shift_, end - (offset >> shift_), kernel, where);
}

GarbageSource Shadow::source() {
  const std::scoped_lock lock(mutex_);
  return source_;
}

void Shadow::check(const std::byte* first, size_t width, std::span<const int64_t> sizes,
                   std::span<const int64_t> strides) {
  if (!settle() || std::ranges::find(sizes, 0) != sizes.end()) return;
  GarbageReport report;
  std::vector<int64_t> index(sizes.size(), 0);
  for (bool more = true; more;) {
    const State state = state_of(first, width);
    ++report.total;
    if (state != State::clean && report.count++ == 0) {
      report.first = index;
      if (state == State::derived) report.source = source_;
    }
    more = false;
    for (size_t axis = sizes.size(); !more && axis-- > 0;) {
      more = ++index[axis] < sizes[axis];
      first += more ? strides[axis] : -(sizes[axis] - 1) * strides[axis];
      if (!more) index[axis] = 0;
    }
  }
  report.last_store = last_store_;
  if (report.count > 0) throw garbage_fault(report);
}

}  // namespace kettlecorn::executor
