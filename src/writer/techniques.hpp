// The writer's decisions that serve only speed. With none of them a pair is plain, and still right.
#pragma once

#include <set>
#include <string>

#include "util/names.hpp"

namespace kettlecorn {

// In the order in which they usually pay.
enum class Technique : uint8_t {
  TensorCores,
  Tiling,
  Fusion,
  RunningStatistics,
  Splitting,
  Layout,
  Blocks,
  Descriptors
};
inline constexpr auto kTechniques = names_of<Technique>("tensor_cores", "tiling", "fusion", "running_statistics",
                                                        "splitting", "layout", "blocks", "descriptors");

using Techniques = std::set<Technique>;

// What holds a kernel back without a technique.
enum class Limit : uint8_t {
  Arithmetic,
  Reloads,
  ShortRows,
  Launches,
  Scores,
  FewPrograms,
  Copies,
  Order,
  SmallBlocks,
  Warps,
  Addressing
};

constexpr Technique remedy_for(Limit limit) {
  using enum Technique;
  constexpr std::array kRemedies = {TensorCores, Tiling, Tiling, Fusion, RunningStatistics, Splitting,
                                    Layout,      Layout, Blocks, Blocks, Descriptors};
  return kRemedies.at(static_cast<size_t>(limit));
}

// One use of a technique.
struct Decision {
  Limit limit = Limit::Arithmetic;
  std::string change;  // continues "I ..."
  std::string launcher;
};

}  // namespace kettlecorn
