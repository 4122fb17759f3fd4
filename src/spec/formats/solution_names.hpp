#pragma once

#include <optional>
#include <string>
#include <vector>

#include "spec/task.hpp"

namespace kettlecorn {

// The multi-rank task, if any, that each file of a ParallelKernelBench solution folder answers. The files are named
// `<problem>_<name>_<backend>.py`. The benchmark has renumbered and renamed problems since its answers were published,
// so a file goes to the task of its number and words, else to that of its name, else to an unanswered one of its number
// that has half of its words.
std::vector<std::optional<size_t>> match_solutions(const std::vector<std::string>& files,
                                                   const std::vector<Task>& tasks);

}  // namespace kettlecorn
