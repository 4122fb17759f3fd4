#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "util/names.hpp"

namespace kettlecorn {

struct GpuInfo {
  std::string id;  // as CUDA_VISIBLE_DEVICES takes it
  std::string name;
  std::string capability;  // such as "9.0"
  uint64_t memory_bytes = 0;
};

// The NVIDIA GPUs that CUDA_VISIBLE_DEVICES leaves to us. It asks nvidia-smi, so that this process never loads CUDA.
std::vector<GpuInfo> find_gpus();

// The GPUs that a value of CUDA_VISIBLE_DEVICES names: indices or prefixes of ids, up to the first that matches none.
std::vector<GpuInfo> select_gpus(const std::vector<GpuInfo>& all, std::string_view visible);

// The CUDA errors that have a reason of their own.
enum class GpuError { None, NoDevice, IllegalAccess, Assertion, OutOfMemory };
inline constexpr auto kGpuErrors =
    names_of<GpuError>("none", "no_device", "illegal_access", "assertion", "out_of_memory");
constexpr auto& enum_names(GpuError) { return kGpuErrors; }

}  // namespace kettlecorn
