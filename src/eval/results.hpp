// The files that hold an evaluation's verdicts: ours, and KernelBench's.
#pragma once

#include <optional>
#include <vector>

#include "judge/verdict.hpp"
#include "report/scorecard.hpp"
#include "spec/task_set.hpp"
#include "store/store.hpp"

namespace kettlecorn {

struct Judged {
  const TaskOrigin* task = nullptr;
  int64_t sample = 0;
  Verdict verdict;
  std::optional<Verdict> harness;  // by KernelBench's own checks
};

// Writes eval_verdicts.jsonl, and KernelBench's eval_results.json. That has no levels, so it is written only if
// `results` have one, and a folder that holds several gets an eval_results_level<L>.json for each. Another tool's file
// of such a name stays as it is. Returns the paths.
std::vector<fs::path> write_results(Store& store, const std::vector<Judged>& results, std::vector<Judged> kept);

// What another run's folder says about these tasks, from its eval_verdicts.jsonl or else from KernelBench's file.
// Throws a UserError if it has neither.
Scoring read_results(const fs::path& folder, const std::vector<const TaskOrigin*>& tasks, bool ignore_our_verdicts);

}  // namespace kettlecorn
