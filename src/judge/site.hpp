#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "judge/options.hpp"
#include "judge/turn.hpp"
#include "worker/gpus.hpp"
#include "worker/pool.hpp"

namespace kettlecorn {

// Where a task and its candidates run: the CPU, or one GPU.
class Site {
 public:
  // Some of a GPU's memory, given back when this object ends.
  class Reservation {
   public:
    Reservation(Site& site, double bytes);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

   private:
    Site& site_;
    double bytes_;
  };

  struct Memory {
    double bytes_per_ms = 0;
    double cache_bytes = 0;
  };

  Site(Pool& pool, std::optional<GpuInfo> gpu) : pool_(pool), gpu_(std::move(gpu)) {}

  const std::optional<GpuInfo>& gpu() const { return gpu_; }
  const char* device() const { return gpu_ ? "cuda" : "cpu"; }
  Pool& pool() const { return pool_; }
  Worker spawn() const { return pool_.spawn({.gpu = gpu_ ? gpu_->id : ""}); }
  // Lets a worker that is yet to run `source` connect sooner, unless that code, or the library behind a product, may
  // want several streams.
  void prepare_streams(Worker& worker, std::string_view source, bool has_products) const;

  // The memory that one task with one candidate may take.
  double capacity() const;

  // Workers hold it shared while they use the GPU, and alone while they are timed.
  Turn turn;
  // Measured by the first timing, and guarded by `turn`.
  std::optional<Memory> memory;

 private:
  Pool& pool_;
  std::optional<GpuInfo> gpu_;
  std::mutex mutex_;
  std::condition_variable freed_;
  double reserved_ = 0;
  uint64_t next_ticket_ = 0;  // first come, first served, or a large task would wait for ever
  uint64_t serving_ = 0;
};

}  // namespace kettlecorn
