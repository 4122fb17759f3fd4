// The shared library uses this header too, so it includes nothing else of ours. Python reads the same figures from
// that library: python/kettlecorn/target.py lists the fields in their order.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace kettlecorn {

// A GPU's architecture and limits. Memory is in bytes.
struct Target {
  const char* name;
  int major;  // of its compute capability
  int minor;
  int multiprocessors;
  int warp_size;
  int threads_per_block;
  int threads_per_multiprocessor;
  int blocks_per_multiprocessor;
  int registers_per_multiprocessor;
  int shared_memory_per_block;  // for a kernel that opts in to more than 48 KiB
  int shared_memory_per_multiprocessor;
  int64_t l2_cache;
  int64_t memory;
  std::array<int32_t, 3> max_grid;

  // "9.0"
  std::string capability() const { return std::to_string(major) + "." + std::to_string(minor); }
};

// What pairs are written for, and what the CPU executor stands in for.
inline constexpr Target kDefaultTarget = {
    .name = "NVIDIA H100",
    .major = 9,
    .minor = 0,
    .multiprocessors = 132,
    .warp_size = 32,
    .threads_per_block = 1024,
    .threads_per_multiprocessor = 2048,
    .blocks_per_multiprocessor = 32,
    .registers_per_multiprocessor = 65536,
    .shared_memory_per_block = 227 << 10,
    .shared_memory_per_multiprocessor = 228 << 10,
    .l2_cache = 50 << 20,
    .memory = int64_t{80} << 30,
    .max_grid = {INT32_MAX, 65535, 65535},
};

}  // namespace kettlecorn
