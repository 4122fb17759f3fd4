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

// One use of a technique.
struct Decision {
  Technique technique = Technique::TensorCores;
  std::string change;  // continues "I ..."
  std::string launcher;
};

}  // namespace kettlecorn
