#include "compile/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <optional>

#include "compile/python_text.hpp"

namespace kettlecorn::compile {
namespace {

// Elements in one program. Inductor omits a mask only where a size is one or a multiple of 1024 or more, so no block
// may be larger than this, or than its axis rounded up to a power of two.
constexpr std::int64_t kTile = 1024;
constexpr std::int64_t kSmallTile = 256;
constexpr std::int64_t kSmallProblem = 1 << 15;
constexpr std::int64_t kSmallestDot = 16;
constexpr std::int64_t kMostProgramsX = (std::int64_t{1} << 31) - 1;
constexpr std::int64_t kMostProgramsYZ = 65535;

std::int64_t round_up(std::int64_t size) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::max<std::int64_t>(size, 1))));
}

std::int64_t divide_up(std::int64_t size, std::int64_t block) { return (size + block - 1) / block; }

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
      if (elements * 2 > room || blocks[axis] >= problem.sizes.at(axis)) continue;
      blocks[axis] *= 2;
      elements *= 2;
      grew = true;
    }
  }
  return elements;
}

Launch inductor_launch(const Problem& problem) {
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
  if (problem.kind == Problem::Kind::Pointwise) {
    const bool small = kept.size() == 1 && problem.sizes.at(kept.front()) <= kSmallProblem;
    elements = grow(problem, kept, small ? kSmallTile : kTile, launch.blocks);
  } else if (problem.kind == Problem::Kind::PersistentReduction) {
    elements = reduced_size * grow(problem, kept, kTile / reduced_size, launch.blocks);
  } else if (problem.reduces_columns) {
    kept.insert(kept.end(), reduced.begin(), reduced.end());
    elements = grow(problem, kept, kTile, launch.blocks);
  } else {
    elements = grow(problem, reduced, kTile, launch.blocks);
    elements *= grow(problem, kept, kTile / elements, launch.blocks);
  }
  launch.num_warps = warps_for(elements);
  return launch;
}

// At most 48 KiB of shared memory, which every CUDA device has.
Launch product_launch(const Problem& problem) {
  const Sizes& sizes = problem.sizes;
  const bool large = !problem.full_precision && std::min(sizes.at("M"), sizes.at("N")) >= 1024;
  const auto block = [&](const char* axis, std::int64_t most) {
    return std::clamp(round_up(sizes.at(axis)), kSmallestDot, most);
  };
  const std::int64_t m = block("M", large ? 128 : 64);
  const std::int64_t n = block("N", large ? 128 : 64);
  // Without tensor cores the operands of a whole step sit in registers.
  const std::int64_t k = block("K", problem.full_precision && m * n >= 4096 ? 16 : 32);
  const int warps = large ? 8 : static_cast<int>(std::clamp<std::int64_t>(m * n / 256, 1, 4));
  return {{{"M", m}, {"N", n}, {"K", k}}, warps, problem.full_precision ? 2 : 3};
}

std::optional<std::int64_t> known(const std::string& expression) {
  std::int64_t value = 0;
  const char* end = expression.data() + expression.size();
  return std::from_chars(expression.data(), end, value).ptr == end ? std::optional(value) : std::nullopt;
}

std::string divided(const std::string& extent, const std::string& divisor) {
  return divisor == "1" ? extent : fmt::format("triton.cdiv({}, {})", extent, divisor);
}

}  // namespace

Launch choose_launch(const Problem& problem) {
  return problem.kind == Problem::Kind::Product ? product_launch(problem) : inductor_launch(problem);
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
    const std::optional<std::int64_t> size = known(extent);
    const std::string count = divided(extent, std::to_string(block));
    const std::int64_t most = counts.empty() ? kMostProgramsX : kMostProgramsYZ;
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

}  // namespace kettlecorn::compile
