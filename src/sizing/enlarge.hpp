// Sizes at which a task keeps a GPU busy.
#pragma once

#include "sizing/sized_task.hpp"

namespace kettlecorn::sizing {

// What eager PyTorch may need for a large task.
inline constexpr double kLeastMilliseconds = 0.1;
inline constexpr double kMostMilliseconds = 10;
inline constexpr double kMostBytes = 8.0 * (1 << 30);

// The globals to replace. `real` are the values that the task's repository gives some, and the rest are scaled. A
// task that is large already keeps its sizes. With `keeps_arguments` only the inputs grow.
std::vector<Size> enlarge(SizedTask& task, const std::vector<Size>& real, bool keeps_arguments);

}  // namespace kettlecorn::sizing
