#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "executor/store_log.hpp"

namespace kettlecorn::executor {

// Where uninitialised memory was first read.
struct GarbageSource {
  Site site;
  std::string tensor;
  int64_t element = 0;
};

// Which elements of one allocation hold garbage. It outlives launches, and the host may write the memory between them
// unseen, so an element that was never written counts as garbage only while it still holds the poison.
class Shadow {
 public:
  enum class State : uint8_t { clean, unwritten, derived };

  Shadow(std::byte* base, size_t bytes, size_t element_bytes);

  // The elements in this stretch that equal its first have not been written.
  void mark_unwritten(const std::byte* begin, size_t bytes);
  // The host wrote somewhere in the allocation: forget what the poison cannot confirm.
  void forget_unconfirmed(bool poison_is_distinctive);
  // Whether any garbage may be left. Not while a launch runs.
  bool settle();
  // Throws a Fault if the tensor, with strides in bytes, holds garbage.
  void check(const std::byte* first, size_t width, std::span<const int64_t> sizes, std::span<const int64_t> strides);

  bool is_active() const { return states_.load(std::memory_order_acquire) != nullptr; }
  // One state for each element, or null if there is no garbage or the elements have another size.
  State* element_states(size_t bytes) {
    return bytes == size_t{1} << shift_ ? states_.load(std::memory_order_acquire) : nullptr;
  }
  bool may_hold_garbage(const std::byte* begin, size_t bytes) const;
  State state_of(const std::byte* element, size_t bytes) const;
  void mark_clean(const std::byte* begin, size_t bytes);
  void mark_derived(const std::byte* element, size_t bytes, const GarbageSource& source);
  GarbageSource source();
  void set_last_store(Site site) { last_store_ = std::move(site); }

  // What the host writes clears this log.
  void log_store(const std::byte* begin, size_t bytes, const std::string& kernel, const SourceLine& where);
  const std::vector<Site>& logged_stores() const { return log_.stores(); }
  const Site* store_of(const std::byte* element) const { return log_.store_of((element - base_) >> shift_); }

 private:
  std::span<State> states_of(const std::byte* begin, size_t bytes) const;
  void activate();

  std::byte* base_;
  int shift_;
  size_t count_;
  StoreLog log_{count_};
  uint64_t poison_ = 0;
  std::unique_ptr<State[]> storage_;  // only while there may be garbage
  std::atomic<State*> states_ = nullptr;
  std::atomic<size_t> clean_before_ = 0;
  std::atomic<bool> has_derived_ = false;
  std::mutex mutex_;
  GarbageSource source_;
  std::optional<Site> last_store_;
};

}  // namespace kettlecorn::executor
