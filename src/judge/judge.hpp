#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "judge/options.hpp"
#include "judge/verdict.hpp"
#include "spec/candidate.hpp"
#include "spec/workload.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

// Whether a task can be scored on this device.
struct TaskReport {
  Status status = Status::Correct;  // Correct if it can; else BadTask, Unsupported or InternalError
  std::string reason;
  std::string message;
  bool shrunk = false;
  Workload workload;  // the sizes that were shrunk
  std::vector<std::string> notes;
  bool accident = false;  // see Finding::accident
  KC_FIELDS(status, reason, message, shrunk, workload, notes)
};

struct WarmCandidate;
class Worker;

// What may differ from one verdict to the next.
struct VerdictOptions {
  std::optional<Rules> rules;          // in place of the options'
  std::optional<Precision> precision;  // likewise
  std::stop_token stop;                // a stop request ends the call early, with an internal error
  bool timed = false;                  // on a GPU, even if the options say not
  bool profile = false;                // likewise
  // The candidate has passed at other sizes, so only the inputs that show a wrong mask or loop are tried.
  bool only_sizes = false;
  WarmCandidate* warm = nullptr;  // keeps a correct candidate's worker from one task to the next
};

// Thread-safe. The references of the last few tasks are cached, so order the work by task. A call that ends by an
// accident or an internal error is retried.
class Judge {
 public:
  // Starts warming up in the background. Throws a UserError if the options ask for a GPU and there is none.
  Judge(const WorkerSettings& settings, const JudgeOptions& options);
  ~Judge();

  // As given, with Device::Auto resolved.
  const JudgeOptions& options() const;

  Verdict judge(const Task& task, const Candidate& candidate);
  Verdict judge(const Task& task, const Candidate& candidate, Rules rules, const std::stop_token& stop);
  Verdict judge(const Task& task, const Candidate& candidate, const VerdictOptions& overrides);
  // On a GPU, the milliseconds of each Triton kernel in one call of each variant; none if that fails. They are
  // candidates that differ only in their top-level functions. The first has passed; nothing is verified here.
  std::vector<std::map<std::string, double>> time_kernels(const Task& task, Precision precision,
                                                          const std::vector<std::string>& variants);
  TaskReport examine(const Task& task, std::optional<Precision> precision = std::nullopt);
  // A worker like the judge's own, for estimates.
  Worker spawn_on_cpu();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kettlecorn
