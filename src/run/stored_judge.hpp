#pragma once

#include <memory>
#include <mutex>

#include "judge/judge.hpp"
#include "store/jobs.hpp"

namespace kettlecorn {

struct StoredVerdict {
  Verdict verdict;
  bool reused = false;
};

// Never for a fault of the task's or of ours, which says nothing about the candidate.
Keep keep_for(const Verdict& verdict);

// The judge behind a run's store, started only when there is something new to judge. A task that cannot be scored is
// stored as a fact about the task, and our own failures are retried once and never stored. Thread-safe.
class StoredJudge {
 public:
  // Throws a UserError if the options ask for a GPU and there is none.
  StoredJudge(Jobs& jobs, WorkerSettings settings, const JudgeOptions& options);

  // With Device::Auto resolved, and no timing on the CPU.
  const JudgeOptions& options() const { return options_; }
  // What a job's key needs to tell these options and this device from others.
  const std::string& key() const { return key_; }

  // Lets the judge warm up in the background.
  void start() { live(); }
  // Only `precision`, `timed` and `warm` may be set in `overrides`.
  StoredVerdict judge(const Task& task, const Candidate& candidate, const VerdictOptions& overrides = {});
  // For a candidate that has passed at another shape. See VerdictOptions::only_sizes.
  StoredVerdict judge_at_new_shape(const Task& task, const Candidate& candidate, Precision precision,
                                   WarmCandidate& warm);
  TaskReport examine(const Task& task, bool* reused = nullptr, std::optional<Precision> precision = std::nullopt);
  // For work that its caller stores.
  Judge& live();

 private:
  std::string_view name_of(std::optional<Precision> precision) const {
    return kPrecisions.of(precision.value_or(options_.precision));
  }

  Jobs* jobs_;
  WorkerSettings settings_;
  JudgeOptions options_;
  std::string key_;
  std::mutex mutex_;
  std::unique_ptr<Judge> judge_;
};

}  // namespace kettlecorn
