#pragma once

#include <vector>

#include "executor/program.hpp"

namespace kettlecorn::executor {

// How Triton would spread each load and store of the kernel's own body over 2^`warp_bits` warps.
std::vector<std::pair<const Operation*, Layout>> find_layouts(const Function& kernel, int warp_bits);

}  // namespace kettlecorn::executor
