// Chooses block sizes, warps and grids from a kernel's sizes alone, and lists the others that tuning may measure.
// Every choice is within an H100's limits, and no block is much larger than its problem.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tuning/tuning.hpp"

namespace kettlecorn::inductor {

// Sizes and blocks go by the prefix of their axis: "x", "y", "z" and "r0_" in Inductor's kernels, and "M", "N" and "K"
// in a tiled product.
using Sizes = std::map<std::string, std::int64_t>;

struct Problem {
  enum class Kind {
    Pointwise,
    LoopedReduction,
    PersistentReduction,  // one block holds the whole reduced axis, so the kernel fixes that block itself
    Product,
  };
  Kind kind = Kind::Pointwise;
  Sizes sizes;                     // estimates will do: the choice is right for any size
  bool reduces_columns = false;    // neighbours in memory belong to different results
  bool one_row_a_program = false;  // the kernel fixes its x block at one
  bool is_32_bits = true;          // of a product's operands
  bool uses_tensor_cores = false;
  bool one_element_a_thread = false;  // see narrow_division.hpp
};

struct Launch {
  Sizes blocks;
  int num_warps = 4;
  int num_stages = 1;

  bool operator==(const Launch&) const = default;
};

// Up to kMostLaunches different ones, all right for the same sizes. The first is for when nothing is measured.
std::vector<Launch> launches_for(const Problem& problem);

// The name of an axis's block parameter: "XBLOCK", "R0_BLOCK" or "BLOCK_M".
std::string block_name(const std::string& axis);

struct GridAxis {
  std::string extent;  // a Python expression
  std::int64_t block = 1;
};

// The grid as a Python tuple. With `fold_y`, programs beyond the limit of the second axis go to the third, for kernels
// that expect this. Throws CannotEmit if a known extent needs more programs than CUDA allows.
std::string grid_text(const std::vector<GridAxis>& axes, bool fold_y = false);

}  // namespace kettlecorn::inductor
