#pragma once

#include <functional>

#include "judge/reference_cache.hpp"
#include "judge/session.hpp"

namespace kettlecorn {

// Runs a GPU's candidates on the CPU executor as well, with their tasks shrunk to fit there, to find the faults that a
// GPU may hide. Thread-safe.
class ExecutorCheck {
 public:
  struct Result {
    MaybeFinding finding;
    std::string note;  // a finding that does not decide
  };

  ExecutorCheck(ComputeDevice& cpu, Extensions& extensions, const JudgeOptions& options);

  // `judged` is the workload as the GPU has it.
  Result run(const Task& task, const Candidate& candidate, const TaskAnalysis& judged);
  // As Session::find_store, for an element that was wrong there.
  std::string find_store(const Task& task, const Candidate& candidate, const TaskAnalysis& judged, WrongElement wrong);

 private:
  // Calls `body` with a session that has started. Returns what `body` does, or what went wrong first.
  MaybeFinding with_session(const Task& task, const Candidate& candidate, const TaskAnalysis& judged,
                            const std::function<MaybeFinding(Session&)>& body);

  Extensions& extensions_;
  JudgeOptions options_;
  ReferenceCache references_;
};

}  // namespace kettlecorn
