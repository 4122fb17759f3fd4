// What a task would cost at some sizes. It is found on meta tensors, so no tensor is made.
#pragma once

#include "judge/reference.hpp"

namespace kettlecorn {

// These load the task again, so the worker must then select a reference before it uses one.
CallResult<Estimate> estimate_cost(Worker& worker, const WorkerSetup& setup, double seconds);
// The globals that hold sizes. With `keeps_arguments`, only those that nothing but the inputs depends on.
CallResult<std::vector<Size>> size_globals(Worker& worker, const WorkerSetup& setup, bool keeps_arguments,
                                           double seconds);

WorkerSetup with_sizes(WorkerSetup setup, const std::vector<Size>& changed);

}  // namespace kettlecorn
