#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "judge/extensions.hpp"
#include "judge/ranks/seating.hpp"
#include "judge/reasons.hpp"
#include "spec/candidate.hpp"

namespace kettlecorn {

class RankReference;

// The part of the judge that takes multi-rank tasks. Thread-safe.
class RankJudge {
 public:
  // `sites` is the GPUs, or else the CPU. Throws a UserError if the options' shape is not one.
  RankJudge(const std::vector<Site*>& sites, Extensions& extensions, const JudgeOptions& options);

  // Each fills in all of the verdict but its status, and returns what decides that. They throw after a failure of our
  // own, and the next call for the task starts afresh.
  Objection examine(const Task& task, Verdict& verdict);
  Objection judge(const Task& task, const Candidate& candidate, const JudgeOptions& terms, Verdict& verdict);

 private:
  Objection with_reference(const Task& task, Verdict& verdict, const std::function<Objection(RankReference&)>& body);
  std::shared_ptr<RankReference> reference_for(const Task& task);

  Seating seating_;
  Extensions& extensions_;
  JudgeOptions options_;
  std::mutex mutex_;
  std::list<std::shared_ptr<RankReference>> references_;  // the latest first
};

}  // namespace kettlecorn
