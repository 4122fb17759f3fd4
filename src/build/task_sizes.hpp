// Gives a build's tasks their sizes and workloads. Each step is a job in the store.
#pragma once

#include "build/generator.hpp"

namespace kettlecorn {

struct SizeRequest {
  std::vector<Size> real;  // what the task's repository gives its globals
  bool is_ready_made = false;
  bool keeps_arguments = false;
};

// These leave the task in the record as its own, or else a drop. Thread-safe.
//
// At the size of the build, with workloads. A ready-made task stays as it is, unless it has to grow.
std::optional<Task> size_task(const GeneratorContext& context, const Task& task, const SizeRequest& request,
                              LazyWorker& worker, Progress& progress);
std::optional<Task> with_workloads(const GeneratorContext& context, const Task& task,
                                   const std::vector<Workload>& workloads, Progress& progress);

// The task with its inputs as small as the judge makes them on the CPU, or a drop if it is still too large for that.
Outcome<Task> with_small_inputs(const GeneratorContext& context, const Task& task);

}  // namespace kettlecorn
