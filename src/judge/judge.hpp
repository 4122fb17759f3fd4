#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "judge/options.hpp"
#include "judge/verdict.hpp"
#include "spec/task.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

// Whether a task can be scored on this device.
struct TaskReport {
  Status status = Status::Correct;  // Correct if it can; else BadTask, Unsupported or InternalError
  std::string reason;
  std::string message;
  bool shrunk = false;
  std::string overrides = "{}";  // the shrunk globals, as JSON for the workers' `load_task`
  std::vector<std::string> notes;
};

struct Standby;

// What may differ from one verdict to the next.
struct Hearing {
  std::optional<Rules> rules;  // in place of the options'
  std::stop_token stop;        // after a request, the verdict is soon an internal error
  bool timed = false;          // on a GPU, even if the options say not
  // Allows nothing for the reference's rounding, and saves measuring it. What passes so is right, but what fails may be
  // right too, and a task that rounding decides is not noticed.
  bool tight = false;
  Standby* standby = nullptr;  // keeps a correct candidate's worker from one task to the next
};

// Thread-safe. Calls for one task that are near in time share its reference, so order the work by task. What ends
// by an accident, such as a worker that is killed from outside, is judged again.
class Judge {
 public:
  // Starts warming up in the background. Throws a UserError if the options ask for a GPU and there is none.
  Judge(const WorkerSettings& settings, const JudgeOptions& options);
  ~Judge();

  // As given, with Device::Auto resolved.
  const JudgeOptions& options() const;

  Verdict judge(const Task& task, const Candidate& candidate);
  // Under other rules. After a request to `stop`, the verdict is soon an internal error.
  Verdict judge(const Task& task, const Candidate& candidate, Rules rules, const std::stop_token& stop);
  Verdict judge(const Task& task, const Candidate& candidate, const Hearing& hearing);
  // On a GPU, the milliseconds of each Triton kernel in one call of each variant; none if that fails. They are
  // candidates that differ only in `call` and what that uses. The first has passed; nothing is verified here.
  std::vector<std::map<std::string, double>> time_kernels(const Task& task, const std::vector<std::string>& variants);
  TaskReport examine(const Task& task);

 private:
  Verdict judge_once(const Task& task, const Candidate& candidate, const Hearing& hearing);
  TaskReport examine_once(const Task& task);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kettlecorn
