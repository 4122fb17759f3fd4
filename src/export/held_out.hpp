#pragma once

#include <optional>
#include <vector>

#include "dataset/sketch.hpp"

namespace kettlecorn::exporting {

struct SplitTask {
  bool held_out = false;
  std::optional<Sketch> text;  // without one, it is like no other
};

// For each task, whether it is not held out but its sketch differs from that of one which is in at most 20 of their 128
// values. The tasks' order has no effect.
std::vector<bool> find_like_held_out(const std::vector<SplitTask>& tasks);

}  // namespace kettlecorn::exporting
