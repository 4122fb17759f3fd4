// An evaluation's verdicts in, its scores and files out.
#pragma once

#include "eval/results.hpp"
#include "run/verdict_log.hpp"

namespace kettlecorn {

struct Scoresheet {
  std::vector<const TaskOrigin*> tasks;
  std::vector<Judged> results;  // in the order of the tasks; at least one
  std::string settings;         // JSON
  bool timing = false;
  std::vector<int> ks;
  std::optional<Scoring> other;  // to compare with
  std::vector<LoggedTask> kept;  // earlier verdicts, which are written and not scored
};

struct EvalReport {
  std::string text;
  std::string json;             // as written to eval_summary.json
  int64_t internal_errors = 0;  // answers left unjudged by a fault of ours
};

// `folder` is the store's, as the user named it.
EvalReport score(const Scoresheet& sheet, Store& store, const fs::path& folder);
// For verdicts that were given elsewhere.
EvalReport score_logged_run(const LoggedRun& run, std::vector<LoggedTask> kept, Store& store, const fs::path& folder,
                            std::optional<Scoring> other);

// The results in `compare`, unless it is empty, for the run in `folder`.
std::optional<Scoring> read_other(const fs::path& compare, const fs::path& folder,
                                  const std::vector<const TaskOrigin*>& tasks);

int64_t count_status(const std::vector<Judged>& results, Status status);

}  // namespace kettlecorn
