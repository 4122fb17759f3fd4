// What one call of a candidate does at the task's full size. It needs no GPU, and no tensor is made.
#pragma once

#include "judge/judge.hpp"
#include "judge/operators.hpp"
#include "judge/speed_of_light.hpp"

namespace kettlecorn {

// What the compiler gave a kernel.
struct KernelResources {
  int threads = 0;    // of a program
  int registers = 0;  // of a thread; likewise the next
  int spilled_bytes = 0;
  int shared_memory = 0;
  KC_FIELDS(threads, registers, spilled_bytes, shared_memory)
};

// One launch of a kernel, or one call of a PyTorch operator.
struct CountedLaunch {
  OperatorCall call;  // of a kernel, only the name
  bool is_operator = false;
  bool is_counted = true;  // false for a kernel with no Triton IR
  int line = 0;
  double programs = 0;
  // Bytes that programs ask for, whether or not a cache would have them.
  double loaded = 0;
  double stored = 0;
  double wasted = 0;  // the rest of the 32-byte sectors that they touch
  int wasteful_line = 0;
  double distinct = 0;      // the bytes of its tensors, as far as it moves that many
  double intermediate = 0;  // those that are no input, weight or output
  double on_tensor_cores = 0;
  double off_tensor_cores = 0;
  std::optional<KernelResources> resources;
  std::optional<double> milliseconds;
  bool is_native = false;  // counted by the hardware, and written in another language than Triton
  KC_FIELDS(call, is_operator, is_counted, line, programs, loaded, stored, wasted, wasteful_line, distinct,
            intermediate, on_tensor_cores, off_tensor_cores, resources, milliseconds)

  bool only_allocates() const { return is_operator && kind_of_operator(call.name) == OperatorKind::Allocates; }
};

struct CountedCall {
  std::vector<CountedLaunch> launches;
  double least_bytes = 0;  // of its inputs, weights and outputs
  GpuLimits limits;
  KC_FIELDS(launches, least_bytes, limits)
};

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
