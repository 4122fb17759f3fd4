#include "judge/placement.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr int kLeastRanks = 2;  // unless fewer are asked for
// Of each further rank on a GPU, in the reference and the candidate: a CUDA context and NCCL's buffers.
constexpr double kRankBytes = 2.0 * (1 << 30);

}  // namespace

Placement Placement::for_group(int ranks, const std::vector<ComputeDevice*>& available) {
  const auto count = static_cast<int>(available.size());
  if (ranks == 0) ranks = std::max(count, kLeastRanks);
  return {{available.begin(), available.begin() + (count < ranks ? 1 : ranks)}, ranks, true};
}

std::optional<RankReport> Placement::report() const {
  if (!is_group) return std::nullopt;
  return RankReport{ranks, !on_gpu() ? "cpu" : has_gpu_per_rank() ? "gpu_per_rank" : "shared_gpu"};
}

std::list<ComputeDevice::Reservation> Placement::reserve(double bytes_per_rank) const {
  std::list<ComputeDevice::Reservation> reservations;
  const int sharing = ranks_per_device();
  for (ComputeDevice* device : devices) {
    reservations.emplace_back(*device, sharing * bytes_per_rank + (sharing - 1) * kRankBytes);
  }
  return reservations;
}

void Placement::lock() const {
  for (ComputeDevice* device : devices) device->lock.lock();
}

void Placement::unlock() const {
  for (ComputeDevice* device : devices) device->lock.unlock();
}

void Placement::lock_shared() const {
  for (ComputeDevice* device : devices) device->lock.lock_shared();
}

void Placement::unlock_shared() const {
  for (ComputeDevice* device : devices) device->lock.unlock_shared();
}

bool has_gpu_for_each(int ranks) { return std::ssize(find_gpus()) >= (ranks > 0 ? ranks : kLeastRanks); }

Shape parse_shape(std::string_view text) {
  Shape shape;
  if (text.empty()) return shape;
  const std::string listed = replace_all(replace_all(to_lower(text), "×", ","), "x", ",");
  for (const std::string_view part : split(listed, ',')) {
    const auto size = parse_integer(trim(part));
    if (!size || *size < 1)
      throw UserError(fmt::format("--shape: '{}' is not a list of sizes, such as 512,1024", text));
    shape.push_back(*size);
  }
  return shape;
}

}  // namespace kettlecorn
