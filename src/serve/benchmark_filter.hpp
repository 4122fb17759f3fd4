#pragma once

#include <vector>

#include "spec/task_set.hpp"
#include "worker/settings.hpp"

namespace kettlecorn::env {

// The built-in tasks that match none of KernelBench's, by the test that `build` and `synth` use. They share workers, so
// this is not for a user's code. The result is cached, since it takes seconds.
std::vector<Task> without_benchmarks(std::vector<Task> built_in, const WorkerSettings& settings);

}  // namespace kettlecorn::env
