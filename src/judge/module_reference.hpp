#pragma once

#include <array>

#include "judge/reference.hpp"

namespace kettlecorn {

// The reference of a task that is a module, or a function, which the worker wraps in one. Its cost is found on meta
// tensors, and it is shrunk through its globals.
std::shared_ptr<Reference> make_module_reference(const Placement& placement, const Task& task,
                                                 const JudgeOptions& options, Depth depth);
// The same, in the workers of a reference to the same code at other sizes, which nobody will use again.
std::shared_ptr<Reference> make_successor(const Reference& retired, const Task& task, const JudgeOptions& options,
                                          Depth depth);

// Other sizes at which to try the candidates of a shrunk task, since shrinking can both hide a fault and cause one.
// Each is found when it is first asked for. Thread-safe.
class OtherSizes {
 public:
  // `full` is the cost at full size. `tried` are the globals of a workload whose sizes have been tried at full length.
  OtherSizes(const Placement& placement, Task task, JudgeOptions options, const TaskAnalysis& shrunk, Cost full,
             std::vector<Size> tried);

  // See `realign` and `lengthen`. A candidate that needs alignment needs it at full length too.
  const std::optional<Shrunk>& aligned();
  const std::vector<Lengthened>& lengthened(bool needs_alignment);
  // The task at those sizes, shared among its candidates.
  std::shared_ptr<Reference> reference_at(const Shrunk& sizes, Depth depth);
  // Makes those scale small weights up, as the task's first reference does. Only before any is asked for.
  void amplify() { amplifies_ = true; }

 private:
  const Placement& placement_;
  Task task_;
  JudgeOptions options_;
  WorkerSetup setup_;
  Shrunk shrunk_;
  std::vector<Size> globals_;
  Cost full_;
  std::vector<Size> tried_;
  bool amplifies_ = false;
  std::once_flag aligned_once_;
  std::optional<Shrunk> aligned_;
  std::array<std::once_flag, 2> lengthened_once_;  // by `needs_alignment`
  std::array<std::vector<Lengthened>, 2> lengthened_;
  std::mutex mutex_;
  std::map<std::pair<std::string, Depth>, std::shared_ptr<Reference>> references_;
};

}  // namespace kettlecorn
