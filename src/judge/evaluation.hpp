#pragma once

#include <future>

#include "judge/executor_check.hpp"

namespace kettlecorn {

// The judge's one sequence for a candidate, whether it runs in one process or on a group of ranks:
//   1. the trials, at aligned sizes if it fails at the shrunk ones for lack of masks;
//   2. the rules, and a dry run at full size if the task was shrunk;
//   3. timing and the executor's check, on a GPU;
//   4. a few trials with each shrunk size at full length;
//   5. all of that again, with fewer trials, for each of the task's other workloads.
class Evaluation {
 public:
  // `executor_check` and `warm` may be null.
  Evaluation(const Task& task, const Candidate& candidate, const JudgeOptions& options, Extensions& extensions,
             ExecutorCheck* executor_check, WarmCandidate* warm, Verdict& verdict);

  // Fills in all of the verdict but its status, and returns what decides that. Call it once.
  MaybeFinding run(Reference& reference);

 private:
  using PendingCheck = std::future<ExecutorCheck::Result>;

  MaybeFinding run_workload(Reference& reference);
  MaybeFinding judge_at(Reference& reference, bool alone = false);
  MaybeFinding run_trials(Session& session, PendingCheck& check);
  MaybeFinding apply_rules(const Session& session);
  MaybeFinding check_rules_and_time(Session& session, PendingCheck& check);
  MaybeFinding try_briefly(OtherSizes& others, const Shrunk& sizes);
  MaybeFinding try_full_lengths(OtherSizes& others, bool needs_alignment, const std::string& shrunk_to);

  const Task& task_;
  const Candidate& candidate_;
  const JudgeOptions& options_;
  Extensions& extensions_;
  ExecutorCheck* executor_check_;
  WarmCandidate* warm_;
  bool is_warm_for_other_sizes_;  // the caller's candidate keeps nothing between models
  bool profiles_;                 // in this workload
  Verdict& verdict_;
  bool failed_first_call_ = false;
};

}  // namespace kettlecorn
