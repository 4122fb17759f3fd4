// A task whose size globals can be given other values, and tried.
#pragma once

#include <optional>

#include "judge/estimate.hpp"

namespace kettlecorn::sizing {

// What a global is for, by its name and by who reads it.
enum class Use : uint8_t {
  Batch,
  Axis,  // of the inputs alone: a sequence's length, or an image's side
  // The rest may be arguments of the constructor.
  Width,
  HeadWidth,
  Heads,
  Classes,
  Length,
  Side,
  Patch,
  Other,
};

struct Global {
  Size size;
  Use use = Use::Other;
  bool is_argument = false;  // the model depends on it
};

// What one call of eager PyTorch would take on the target, in float32.
struct Load {
  double milliseconds = 0;
  double bytes = 0;
  double work = 0;
  bool has_indices = false;  // meta tensors do not show whether they are in range
  bool has_batch_norm = false;
};

// Not thread-safe.
class SizedTask {
 public:
  // The time is for each call of the worker.
  SizedTask(const Task& task, Worker& worker, double seconds);

  const std::vector<Global>& globals() const { return globals_; }
  // Nothing if the task cannot be followed on meta tensors.
  const std::optional<Load>& as_written() const { return as_written_; }
  // Nothing if the task fails with these globals.
  std::optional<Load> load_with(const std::vector<Size>& changed, bool train = false);
  // Whether it runs on real tensors. For sizes that are known to be small.
  bool runs_with(const std::vector<Size>& changed);
  // The same for every run on this task.
  uint64_t draw(std::string_view question, uint64_t choices) const;
  // Set once the worker has ended, after which nothing runs.
  const std::optional<Failure>& failure() const { return failure_; }

 private:
  template <class Value>
  std::optional<Value> value_of(CallResult<Value> result);

  Worker* worker_;
  double seconds_;
  WorkerSetup setup_;
  std::vector<Global> globals_;
  std::optional<Load> as_written_;
  int64_t first_axis_ = 0;  // of the first input, in the last estimate
  std::optional<Failure> failure_;
};

// `changed`, with `more` in the place of those of the same names.
std::vector<Size> merged(std::vector<Size> changed, const std::vector<Size>& more);
Size with_value(Size size, int64_t value);

}  // namespace kettlecorn::sizing
