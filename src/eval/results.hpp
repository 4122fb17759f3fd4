// The files that hold an evaluation's verdicts: ours, and KernelBench's.
#pragma once

#include <vector>

#include "eval/kernelbench_results.hpp"
#include "eval/score_table.hpp"
#include "run/verdict_log.hpp"

namespace kettlecorn {

// Writes eval_verdicts.jsonl, and the files in KernelBench's format.
WrittenResults write_results(Store& store, const LoggedRun& run, const std::vector<LoggedTask>& kept);

// What another run's folder says about these tasks, from its eval_verdicts.jsonl or else from KernelBench's file.
// Throws a UserError if it has neither.
Scoring read_results(const fs::path& folder, const std::vector<TaskOrigin>& tasks, bool ignore_our_verdicts);

}  // namespace kettlecorn
