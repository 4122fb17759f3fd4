#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "run/verdict_log.hpp"

namespace kettlecorn {

struct Attempt {
  int64_t sample = 0;
  Status status = Status::InternalError;
  std::optional<double> speedup;
  std::optional<bool> pure;  // nothing if the judge does not say
  std::optional<double> sol_score;
};

inline Attempt attempt_of(int64_t sample, const Verdict& verdict) {
  return {sample, verdict.status, verdict.speedup, verdict.pure, verdict.sol_score};
}

// A task with no attempt was not answered.
struct TaskAttempts {
  std::string id;
  int64_t level = 0;
  int64_t problem = 0;
  bool shrunk = false;
  std::vector<Attempt> attempts;

  // BadTask or InternalError if that leaves the task with nothing to score.
  std::optional<Status> exclusion() const;
  bool solved() const;
};

// With `by_harness`, from the verdicts of KernelBench's own checks.
TaskAttempts attempts_at(const LoggedTask& task, bool by_harness = false);

// A mean over this many tasks.
struct Share {
  double value = 0;
  int64_t tasks = 0;
};

struct Scores {
  int64_t tasks = 0;  // scored: the unanswered are among them, as unsolved, and the excluded are not
  int64_t unanswered = 0;
  std::map<Status, std::vector<std::string>> excluded;
  std::map<Status, int64_t> statuses;  // of all answers
  int64_t answers = 0;                 // scored
  int64_t compiled = 0;
  int64_t correct = 0;
  std::optional<int64_t> pure;  // of the correct; nothing unless it is known for each
  int64_t timed = 0;
  // By k, each over all the tasks, so that none is below that of a smaller k.
  // A task with fewer than k answers counts with those that it has.
  std::map<int, Share> pass_at;
  int64_t short_of_answers = 0;  // tasks that have some answers, but fewer than the largest k
  // By p, over the tasks that were not shrunk; empty if nothing was timed.
  std::map<double, Share> fast;       // the chance that one answer is correct and more than p times faster
  std::map<double, Share> fast_best;  // whether any is
  std::optional<double> geomean_speedup;
  // The mean over those tasks of one answer's, which is 0 unless it is correct. Nothing unless an answer has one.
  std::optional<Share> sol_score;
};

// The chance that k of n answers, of which `correct` are, hold a correct one: 1 - C(n - correct, k) / C(n, k).
double pass_at_k(int64_t n, int64_t correct, int64_t k);

// With no `ks`, it takes 1, 5, 10, 20, 50, 100 and the number of samples, as far as there are enough. `timing` says
// that answers were being timed, so that fast_p is zero, and not unknown, if none was correct. `ps` replaces the
// usual values of p.
Scores score(const std::vector<TaskAttempts>& tasks, const std::vector<int>& ks, bool timing,
             std::span<const double> ps = {});

}  // namespace kettlecorn
