#pragma once

#include <unordered_map>
#include <vector>

#include "executor/run/memory.hpp"

// The races in memory that a launch both reads and writes, beyond those that the owners of elements show.
namespace kettlecorn::executor {

// A store changed an element after someone else had read it, and nothing orders the two. Whether that read mattered is
// found by a replay.
struct Overwrite {
  uint64_t program = 0;
  int line = 0;
  uint32_t reader = 0;  // the layout of a load by another warp of the same program; 0 if another program read it
};

using Overwrites = std::unordered_map<uint64_t, Overwrite>;  // by address

// Which warps of the running program have touched which elements since its last barrier. An element's entry may
// displace another's, which can hide a race but not invent one.
class WarpLog {
 public:
  struct WarpAccess {
    uint16_t layout : 11 = 0;  // of the access; 0 for none
    uint16_t warp : 5 = 0;
  };

  struct Entry {
    uint64_t key = 0;
    WarpAccess writer;
    std::array<WarpAccess, 2> readers;  // in different warps
    bool several_writers = false;
  };

  // It outlives launches, because making it takes longer than a small kernel.
  static WarpLog& of_this_thread();

  void barrier() {
    if (++period_ == 0) entries_.clear();
  }
  void reserve() { entries_.resize(kEntries); }

  Entry& at(uint64_t pointer, int shift) {
    const uint64_t address = pointer & kAddressMask;
    const uint64_t key = address | uint64_t{period_} << kAddressBits;
    Entry& entry = entries_[(address >> shift) & (kEntries - 1)];
    if (entry.key != key) entry = {.key = key};
    return entry;
  }

 private:
  static constexpr size_t kEntries = size_t{1} << 15;

  std::vector<Entry> entries_;
  uint16_t period_ = 0;
};

class Access;
class LaneTaints;
struct Run;

void note_read(Access& access, const Run& run, LaneTaints& lane_taints);
// Before the store is made. `from` holds the elements of the run.
void note_store(Access& access, const Run& run, const std::byte* from);
// For an element that an atomic has changed.
void note_update(const Access& access, const Tensor& tensor, uint64_t pointer);
// In a replay: taints the lanes whose elements were overwritten.
void taint_overwritten(Access& access, const Run& run, LaneTaints& lane_taints);

}  // namespace kettlecorn::executor
