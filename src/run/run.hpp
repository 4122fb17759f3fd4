#pragma once

#include <optional>

#include "judge/options.hpp"
#include "run/stored_judge.hpp"
#include "store/jobs.hpp"
#include "store/store.hpp"

namespace kettlecorn {

struct RunOptions {
  fs::path folder;  // if empty, a temporary one
  WorkerSettings workers;
  JudgeOptions judge;
  std::optional<uint64_t> seed;  // replaces the judge's; by default the one that the folder was last run with
  int threads = 1;
};

// What every command that resumes holds: the locked folder, its jobs and the judge.
class Run {
 public:
  explicit Run(const RunOptions& options);

  Store& store() { return store_; }
  Jobs& jobs() { return jobs_; }
  StoredJudge& judge() { return judge_; }
  // The versions and options, for a summary.
  Json describe() const;

 private:
  std::optional<TempDir> temporary_;
  Store store_;
  Jobs jobs_;
  StoredJudge judge_;
};

}  // namespace kettlecorn
