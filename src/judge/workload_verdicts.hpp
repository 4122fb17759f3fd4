#pragma once

#include "judge/reasons.hpp"
#include "judge/verdict.hpp"

namespace kettlecorn {

// Sets a timed verdict's speedup, and its bounds, to the geometric means over its workloads.
void average_speedups(Verdict& verdict);

// Joins the verdicts on a task as it is written, which comes first, and on each of its `WORKLOADS`.
class WorkloadVerdicts {
 public:
  // `globals` are those that the workload replaces.
  void add(const std::map<std::string, Json>& globals, Verdict verdict, MaybeFinding finding);
  void skip(const std::map<std::string, Json>& globals) { results_.push_back({globals}); }
  bool have_passed() const { return !finding_; }

  // Returns what decides the status: the first failure, with one that is the candidate's before one that is not.
  MaybeFinding conclude(Verdict& verdict) const;

 private:
  std::vector<WorkloadResult> results_;
  Verdict joined_;
  MaybeFinding finding_;
};

}  // namespace kettlecorn
