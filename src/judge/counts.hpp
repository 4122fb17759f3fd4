// What one call of a candidate does at the task's full size. It needs no GPU, and no tensor is made.
#pragma once

#include "judge/judge.hpp"

namespace kettlecorn {

struct WorkCounts {
  int64_t launches = 0;  // PyTorch's among them
  int64_t torch_launches = 0;
  double programs = 0;
  // Bytes that programs ask for, whether or not a cache would have them.
  double loaded = 0;
  double stored = 0;
  double torch_bytes = 0;  // the part of those two that PyTorch moves
  // The operations of its products, with those on a tile's padding.
  double on_tensor_cores = 0;
  double off_tensor_cores = 0;
};

// Nothing if the candidate does not run without real values.
std::optional<WorkCounts> count_work(Judge& judge, const Task& task, const Candidate& candidate, Precision precision);

}  // namespace kettlecorn
