#pragma once

#include <list>
#include <shared_mutex>
#include <vector>

#include "judge/compute_device.hpp"
#include "judge/operators.hpp"
#include "judge/verdict.hpp"

namespace kettlecorn {

// Where the workers of a reference or of a candidate run. One process counts as one rank.
struct Placement {
  std::vector<ComputeDevice*> devices;  // one for each rank, or one for all
  int ranks = 1;
  bool is_group = false;  // its workers form a process group, even if there is only one

  // `ranks` of 0 takes every GPU, and at least 2 ranks. `available` is the GPUs, or else the CPU.
  static Placement for_group(int ranks, const std::vector<ComputeDevice*>& available);

  ComputeDevice& device(int rank = 0) const { return *devices.at(rank % devices.size()); }
  bool on_gpu() const { return device().gpu().has_value(); }
  int ranks_per_device() const { return ranks / static_cast<int>(devices.size()); }
  bool has_gpu_per_rank() const { return on_gpu() && ranks_per_device() == 1; }
  // For a group: what its verdicts say before it has run.
  std::optional<RankReport> report() const;

  // These take the devices in one order, so that two groups cannot deadlock.
  std::list<ComputeDevice::Reservation> reserve(double bytes_per_rank) const;
  void lock() const;
  void unlock() const;
  void lock_shared() const;
  void unlock_shared() const;
};

using SharedGpuLock = std::shared_lock<const Placement>;

// Whether this machine can time that many ranks.
bool has_gpu_for_each(int ranks);

// Reads "1024,1024" or "1024x1024"; an empty text is an empty shape. Throws a UserError.
Shape parse_shape(std::string_view text);

}  // namespace kettlecorn
