#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "judge/gpu_lock.hpp"
#include "judge/speed_of_light.hpp"
#include "judge/turnstile.hpp"
#include "util/fields.hpp"
#include "worker/gpus.hpp"
#include "worker/pool.hpp"

namespace kettlecorn {

struct GpuMemory {
  double bytes_per_ms = 0;
  double cache_bytes = 0;
  GpuLimits limits;
  KC_FIELDS(bytes_per_ms, cache_bytes, limits)
};

// The CPU, or one GPU.
class ComputeDevice {
 public:
  // Some of a GPU's memory, held until this object ends. The constructor waits until that much is free.
  class Reservation {
   public:
    Reservation(ComputeDevice& device, double bytes);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

   private:
    ComputeDevice& device_;
    double bytes_;
  };

  ComputeDevice(Pool& pool, std::optional<GpuInfo> gpu) : pool_(pool), gpu_(std::move(gpu)) {}

  const std::optional<GpuInfo>& gpu() const { return gpu_; }
  Pool& pool() const { return pool_; }
  Worker spawn() const { return pool_.spawn({.gpu = gpu_ ? gpu_->id : ""}); }
  // The memory that one task with one candidate may take.
  double capacity() const;

  GpuLock lock;
  // For making a CUDA context. More at once are made no sooner, and keep every other call of the driver waiting.
  Turnstile connecting{4, std::chrono::seconds(3)};
  std::optional<GpuMemory> memory;  // measured by the first timing, and guarded by `lock`

 private:
  Pool& pool_;
  std::optional<GpuInfo> gpu_;
  std::mutex mutex_;
  std::condition_variable freed_;
  double reserved_ = 0;
  uint64_t next_ticket_ = 0;  // reservations are granted in order, or a large one could starve
  uint64_t serving_ = 0;
};

}  // namespace kettlecorn
