#pragma once

#include "spec/task_set.hpp"

namespace kettlecorn {

// The tasks of a Parquet file or folder of KernelBench's, ParallelKernelBench's, KernelBook's or ours, with the numbers
// that it gives them. Throws a UserError if two have the same.
std::vector<SetTask> load_task_table(const std::filesystem::path& path, const WorkerSettings& settings);

}  // namespace kettlecorn
