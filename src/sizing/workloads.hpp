#pragma once

#include "sizing/sized_task.hpp"

namespace kettlecorn::sizing {

// Three other choices of the inputs' sizes, as far as the task takes them: a batch of 1, prime sizes, and a longer
// axis. `changed` are the globals that the task is about to be given.
std::vector<Workload> choose_workloads(SizedTask& task, const std::vector<Size>& changed);

}  // namespace kettlecorn::sizing
