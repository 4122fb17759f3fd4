// The files that hold an evaluation's verdicts: ours, and KernelBench's.
#pragma once

#include <vector>

#include "eval/score_table.hpp"
#include "run/verdict_log.hpp"

namespace kettlecorn {

// Writes eval_verdicts.jsonl, and KernelBench's eval_results.json. That has no levels, so it is written only if
// the answers to `tasks` are in one, and a folder that holds several gets an eval_results_level<L>.json for each.
// Another tool's file of such a name stays as it is. Returns the paths.
std::vector<fs::path> write_results(Store& store, const std::vector<LoggedTask>& tasks,
                                    const std::vector<LoggedTask>& kept);

// What another run's folder says about these tasks, from its eval_verdicts.jsonl or else from KernelBench's file.
// Throws a UserError if it has neither.
Scoring read_results(const fs::path& folder, const std::vector<TaskOrigin>& tasks, bool ignore_our_verdicts);

}  // namespace kettlecorn
