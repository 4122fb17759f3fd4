#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "executor/lanes/routines.hpp"

namespace kettlecorn::executor {

// The instruction sets that this processor can run, slowest first.
std::vector<const Routines*> available_routines();

// The fastest, or the one that KETTLECORN_VECTORS names. Throws InvalidKernel if that one is not available.
const Routines& default_routines();

// Null if no function has this name and these widths in bytes.
LaneFunction find_lanes(const Routines& routines, std::string_view name, int out_width, std::span<const int> in_widths);

}  // namespace kettlecorn::executor
