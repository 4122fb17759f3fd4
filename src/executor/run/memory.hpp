#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "executor/launch.hpp"
#include "executor/run/pages.hpp"

namespace kettlecorn::executor {

// Who last wrote an element in this launch: a program's number modulo a prime, counted from 1.
using Owner = uint16_t;
constexpr Owner kNobody = 0;
constexpr Owner kOwnerCount = 32749;
constexpr Owner kSeveral = 0x7FFF;
constexpr Owner kByAtomic = 0x8000;  // a flag

// The memory behind one or more tensors.
struct Allocation {
  uint64_t base = 0, bytes = 0;
  int shift = 0;  // an owner is kept for each 2^shift bytes
  Shadow* shadow = nullptr;
  std::atomic<Owner*> owners = nullptr;  // made by the first store
  Pages pages;
  Use use;
  bool unfinished = false;   // an earlier launch may still be writing it
  Owner* readers = nullptr;  // who has read each element, if it is in place and there are several programs
  Pages reader_pages;

  bool is_in_place() const { return use.reads && use.writes; }
  bool is_watched() const {
    return is_in_place() || unfinished || owners.load(std::memory_order_acquire) != nullptr ||
           (shadow != nullptr && shadow->is_active());
  }
  size_t granule(uint64_t pointer) const { return ((pointer & kAddressMask) - base) >> shift; }
};

struct Tensor {
  uint64_t begin = 0, end = 0, first = 0;  // tagged; `first` is the pointer that the kernel was given
  size_t index = 0;                        // among the arguments
  Allocation* allocation = nullptr;
};

// The tensors of one launch.
class Memory {
 public:
  Memory(std::span<const Argument> arguments, std::span<const Use> uses, bool several_programs);

  // The tensor that a pointer came from, or null.
  const Tensor* origin_of(uint64_t pointer) const {
    const uint64_t index = (pointer >> kAddressBits) - 1;
    return index < tensors_.size() && tensors_[index].allocation != nullptr ? &tensors_[index] : nullptr;
  }

  // That tensor, if it holds `width` bytes at each of the two pointers.
  const Tensor* holding(uint64_t low, uint64_t high, size_t width) const {
    const Tensor* tensor = origin_of(low);
    return tensor != nullptr && low >= tensor->begin && high < tensor->end && tensor->end - high >= width ? tensor
                                                                                                          : nullptr;
  }

  uint64_t adopt(uint64_t address) const;  // tags an address with the largest tensor that holds it
  uint64_t address_of(uint64_t pointer) const {
    return origin_of(pointer) != nullptr ? pointer & kAddressMask : pointer;
  }
  uint64_t pointer_for(size_t argument) const { return tensors_[argument].first; }
  std::span<const Tensor> tensors() const { return tensors_; }
  bool tracks_owners() const { return tracks_owners_; }
  bool any_in_place() const { return any_in_place_; }

  Owner* owners_of(Allocation& allocation) {
    Owner* owners = allocation.owners.load(std::memory_order_acquire);
    return owners != nullptr ? owners : make_owners(allocation);
  }

 private:
  Owner* make_owners(Allocation& allocation);

  std::vector<Tensor> tensors_;
  std::deque<Allocation> allocations_;
  std::mutex mutex_;
  bool tracks_owners_;
  bool any_in_place_ = false;
};

inline std::byte* host_address(uint64_t pointer) { return reinterpret_cast<std::byte*>(pointer & kAddressMask); }

}  // namespace kettlecorn::executor
