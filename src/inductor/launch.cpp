#include "inductor/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <optional>

#include "inductor/python_text.hpp"
#include "spec/target.hpp"
#include "util/units.hpp"

namespace kettlecorn::inductor {
namespace {

// Elements in one program. Inductor omits a mask only where a size is one or a multiple of 1024 or more, so no block
// may be larger than this, or than its axis rounded up to a power of two.
constexpr std::int64_t kTile = 1024;
constexpr std::int64_t kSmallTile = 256;
constexpr std::int64_t kSmallProblem = 1 << 15;
constexpr std::int64_t kMostWarps = kDefaultTarget.threads_per_block / kDefaultTarget.warp_size;
constexpr std::int64_t kSmallestDot = 16;

std::int64_t round_up(std::int64_t size) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::max<std::int64_t>(size, 1))));
}

std::int64_t divide_up(std::int64_t size, std::int64_t block) { return (size + block - 1) / block; }

// How one of Inductor's kernels is cut into programs.
struct Tiling {
  std::int64_t elements = kTile;
  int warps = 0;             // 0: as many as suit the elements
  bool other_order = false;  // a loop favours the axis that it otherwise would not
};

constexpr std::array kPointwiseTilings = {Tiling{128, 4}, Tiling{256, 2}, Tiling{512, 4}, Tiling{1024, 4},
                                          Tiling{1024, 8}};
constexpr std::array kReductionTilings = {Tiling{128, 2}, Tiling{256, 2, true}, Tiling{512, 8}, Tiling{1024, 8, true},
                                          Tiling{4096, 8}};

struct ProductTiling {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  int warps = 0;
};

// Each needs at most 48 KiB of shared memory, which every CUDA device has.
constexpr std::array kProductTilings = {ProductTiling{16, 16, 64, 2}, ProductTiling{32, 32, 32, 4},
                                        ProductTiling{16, 32, 32, 2}, ProductTiling{64, 32, 32, 4},
                                        ProductTiling{128, 64, 16, 8}};

int warps_for(std::int64_t elements) {
  return elements > kTile ? 8 : static_cast<int>(std::clamp<std::int64_t>(elements / 64, 1, 4));
}

// Doubles the blocks of these axes in turn until they cover their sizes or fill `room`. Returns their product.
std::int64_t grow(const Problem& problem, const std::vector<std::string>& axes, std::int64_t room, Sizes& blocks) {
  std::int64_t elements = 1;
  for (const std::string& axis : axes) blocks[axis] = 1;
  for (bool grew = true; grew;) {
    grew = false;
    for (const std::string& axis : axes) {
      if (elements * 2 > room || blocks[axis] >= std::min(problem.sizes.at(axis), kTile)) continue;
      blocks[axis] *= 2;
      elements *= 2;
      grew = true;
    }
  }
  return elements;
}

Tiling usual_tiling(const Problem& problem) {
  const bool small = problem.kind == Problem::Kind::Pointwise && problem.sizes.size() == 1 &&
                     problem.sizes.begin()->second <= kSmallProblem;
  return {small ? kSmallTile : kTile};
}

Launch inductor_launch(const Problem& problem, const Tiling& tiling) {
  std::vector<std::string> kept;
  std::vector<std::string> reduced;
  std::int64_t reduced_size = 1;
  for (const auto& [axis, size] : problem.sizes) {
    if (axis.starts_with('r')) {
      reduced.push_back(axis);
      reduced_size *= round_up(size);
    } else if (axis != "x" || !problem.one_row_a_program) {
      kept.push_back(axis);
    }
  }
  Launch launch;
  std::int64_t elements = 1;
  const std::int64_t room = problem.one_element_a_thread ? std::min(tiling.elements, kSmallTile) : tiling.elements;
  if (problem.kind != Problem::Kind::LoopedReduction) {
    elements = reduced_size * grow(problem, kept, room / reduced_size, launch.blocks);
  } else if (problem.reduces_columns != tiling.other_order) {
    kept.insert(kept.end(), reduced.begin(), reduced.end());
    elements = grow(problem, kept, room, launch.blocks);
  } else {
    elements = grow(problem, reduced, room, launch.blocks);
    elements *= grow(problem, kept, room / elements, launch.blocks);
  }
  if (problem.one_element_a_thread) {
    launch.num_warps = static_cast<int>(std::clamp<std::int64_t>(elements / 32, 1, kMostWarps));
    return launch;
  }
  // A thread has at least one element, and a long row gets all the warps.
  const auto most_warps = static_cast<int>(std::clamp<std::int64_t>(elements / 32, 1, 8));
  launch.num_warps = tiling.warps == 0 || elements > kTile ? warps_for(elements) : std::min(tiling.warps, most_warps);
  return launch;
}

Launch product_launch(const Problem& problem, const ProductTiling& tiling) {
  const auto block = [&](const char* axis, std::int64_t most) {
    return std::clamp(round_up(problem.sizes.at(axis)), kSmallestDot, most);
  };
  const std::int64_t m = block("M", tiling.m);
  const std::int64_t n = block("N", tiling.n);
  const std::int64_t k = problem.is_32_bits && m + n > 128 ? kSmallestDot : block("K", tiling.k);
  return {{{"M", m}, {"N", n}, {"K", k}},
          static_cast<int>(std::min<std::int64_t>(m * n / 128, tiling.warps)),
          problem.uses_tensor_cores ? 3 : 2};
}

ProductTiling usual_product_tiling(const Problem& problem) {
  const std::int64_t m = problem.sizes.at("M");
  const std::int64_t n = problem.sizes.at("N");
  if (problem.uses_tensor_cores && std::min(m, n) >= 1024) return {128, 128, 32, 8};
  const auto side = [](std::int64_t size) { return std::clamp<std::int64_t>(round_up(size), kSmallestDot, 64); };
  const std::int64_t area = side(m) * side(n);
  // Without tensor cores the operands of a whole step sit in registers.
  return {64, 64, !problem.uses_tensor_cores && area >= 4096 ? 16 : 32,
          static_cast<int>(std::min<std::int64_t>(area / 256, 4))};
}

std::string divided(const std::string& extent, const std::string& divisor) {
  return divisor == "1" ? extent : fmt::format("triton.cdiv({}, {})", extent, divisor);
}

}  // namespace

std::vector<Launch> launches_for(const Problem& problem) {
  std::vector<Launch> launches;
  const auto add = [&](const Launch& launch) {
    if (std::ranges::count(launches, launch) == 0) launches.push_back(launch);
  };
  if (problem.kind == Problem::Kind::Product) {
    add(product_launch(problem, usual_product_tiling(problem)));
    for (const ProductTiling& tiling : kProductTilings) add(product_launch(problem, tiling));
  } else {
    add(inductor_launch(problem, usual_tiling(problem)));
    for (const Tiling& tiling : problem.kind == Problem::Kind::Pointwise ? kPointwiseTilings : kReductionTilings) {
      add(inductor_launch(problem, tiling));
    }
  }
  return launches;
}

std::string block_name(const std::string& axis) {
  if (std::isupper(static_cast<unsigned char>(axis.front())) != 0) return "BLOCK_" + axis;
  std::string name = axis + "BLOCK";
  name.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(name.front())));
  return name;
}

std::string grid_text(const std::vector<GridAxis>& axes, bool fold_y) {
  std::vector<std::string> counts;
  for (const auto& [extent, block] : axes) {
    const std::optional<std::int64_t> size = parse_integer(extent);
    const std::string count = divided(extent, std::to_string(block));
    const std::int64_t most = kDefaultTarget.max_grid[counts.empty() ? 0 : 1];
    const bool too_many = size && divide_up(*size, block) > most;
    if (fold_y && counts.size() == 1 && (too_many || !size)) {
      const std::string layers = divided(count, std::to_string(most));
      counts.insert(counts.end(), {divided(count, layers), layers});
    } else if (too_many) {
      throw CannotEmit(fmt::format("a kernel needs more than {} programs on axis {} of its grid", most, counts.size()));
    } else {
      counts.push_back(count);
    }
  }
  return tuple_text(counts);
}

}  // namespace kettlecorn::inductor
