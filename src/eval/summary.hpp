// Scores an evaluation's verdicts, and writes its files.
#pragma once

#include "eval/results.hpp"

namespace kettlecorn {

struct EvalReport {
  std::string text;
  std::string json;             // as written to eval_summary.json
  int64_t internal_errors = 0;  // answers left unjudged by a fault of ours
};

// The `kept` verdicts of an earlier eval are written, but not scored. `folder` is the store's, as the user named it.
EvalReport summarise_eval(const LoggedRun& run, const std::vector<LoggedTask>& kept,
                          const std::optional<Scoring>& compared, Store& store, const fs::path& folder);

// What --compare names, if anything, for the run in `folder`.
std::optional<Scoring> read_compared(const fs::path& compare, const fs::path& folder,
                                     const std::vector<TaskOrigin>& tasks);

// The run's answers that have this status, or all of them.
int64_t count_answers(const LoggedRun& run, std::optional<Status> status = std::nullopt);

}  // namespace kettlecorn
