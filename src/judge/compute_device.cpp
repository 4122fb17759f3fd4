#include "judge/compute_device.hpp"

namespace kettlecorn {
namespace {

// The rest is for the contexts and weights of idle references.
constexpr double kUsableShare = 0.85;
// Two CUDA contexts, and the buffers that flush the L2 cache.
constexpr double kOverheadBytes = 2.5 * (1 << 30);

}  // namespace

double ComputeDevice::capacity() const {
  if (!gpu_) return static_cast<double>(pool_.settings().memory_bytes);
  return kUsableShare * static_cast<double>(gpu_->memory_bytes) - kOverheadBytes;
}

ComputeDevice::Reservation::Reservation(ComputeDevice& device, double bytes)
    : device_(device), bytes_(device.gpu_ ? bytes + kOverheadBytes : 0) {
  std::unique_lock lock(device.mutex_);
  const uint64_t ticket = device.next_ticket_++;
  device.freed_.wait(lock, [&] {
    return device.serving_ == ticket && (device.reserved_ < 1 || device.reserved_ + bytes <= device.capacity());
  });
  ++device.serving_;
  device.reserved_ += bytes_;
  device.freed_.notify_all();
}

ComputeDevice::Reservation::~Reservation() {
  const std::lock_guard lock(device_.mutex_);
  device_.reserved_ -= bytes_;
  device_.freed_.notify_all();
}

}  // namespace kettlecorn
