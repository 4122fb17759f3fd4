// The least time in which a GPU could do some work, from its peak rates.
#pragma once

#include <optional>

#include "util/fields.hpp"

namespace kettlecorn {

// As the driver reports them.
struct GpuLimits {
  int major = 0;  // of its compute capability
  int minor = 0;
  int multiprocessors = 0;
  double clock_khz = 0;
  double memory_clock_khz = 0;
  double bus_bits = 0;
  int threads_per_multiprocessor = 0;
  int shared_memory_per_multiprocessor = 0;
  KC_FIELDS(major, minor, multiprocessors, clock_khz, memory_clock_khz, bus_bits, threads_per_multiprocessor,
            shared_memory_per_multiprocessor)

  // False where the driver gives no clock.
  bool are_known() const { return multiprocessors > 0 && clock_khz > 0 && memory_clock_khz > 0 && bus_bits > 0; }
  double ms_to_move(double bytes) const;
  // On the tensor cores, with operands of that many bits. 32 stands for TF32.
  double ms_to_multiply(double operations, int bits) const;
  double ms_without_tensor_cores(double operations) const;
};

// SOL-ExecBench's score: 0.5 at the baseline's time, and 1 at the speed of light.
double sol_score(double candidate_ms, double baseline_ms, double light_ms);

}  // namespace kettlecorn
