// Verdicts in the format of KernelBench's eval_results.json.
//
// KernelBench's analysis divides by the `runtime` of every correct answer, and counts a problem that the file lacks as
// unsolved. Its evaluator skips every problem that the file has. Neither reads a level from it. So a file of that name
// is written only where all this gives true figures, and files with other names hold every verdict.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "run/verdict_log.hpp"

namespace kettlecorn {

inline constexpr const char* kKernelBenchResults = "eval_results.json";

struct WrittenResults {
  std::vector<fs::path> files;
  std::string notes;  // lines for people, on what KernelBench's tools will not find
};

// `levels` has all the folder's tasks with answers, in order, and `run` those of this command.
WrittenResults write_kernelbench_results(Store& store, const LoggedRun& run,
                                         const std::map<int64_t, std::vector<const LoggedTask*>>& levels);

// The levels in the names of a folder's answers.
std::set<int64_t> levels_of_answers(const fs::path& folder);

}  // namespace kettlecorn
