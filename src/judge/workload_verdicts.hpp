#pragma once

#include "judge/reasons.hpp"
#include "judge/verdict.hpp"

namespace kettlecorn {

// Sets a timed verdict's speedup, and its bounds, to the geometric means over its workloads, and its score to the mean.
void average_speedups(Verdict& verdict);

struct TaskAnalysis;

// Joins the verdicts on a task's workloads, of which the one that gets every trial comes first.
class WorkloadVerdicts {
 public:
  void add(const TaskAnalysis& workload, Verdict verdict, MaybeFinding finding);
  void skip(const TaskAnalysis& workload);

  bool have_passed() const { return !finding_; }

  // Returns what decides the status: the first failure, with one that is the candidate's before one that is not.
  MaybeFinding conclude(Verdict& verdict) const;

 private:
  std::vector<WorkloadResult> results_;
  Verdict joined_;
  MaybeFinding finding_;
};

}  // namespace kettlecorn
