#pragma once

#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "judge/options.hpp"
#include "spec/task_set.hpp"

namespace kettlecorn::env {

// A task, with what the server knows about it.
struct Problem {
  Problem(Task given, std::optional<Rules> asked, int eval_percent = kEvalPercent);

  Task task;
  Split split;
  Rules rules;      // unless they were asked for, strict for one rank and mixed for several
  std::string key;  // a hash of all that determines its verdicts

  // Known once the judge has examined it.
  bool examined = false;
  bool shrunk = false;
  std::string error;  // why it cannot be scored, if so
};

// The tasks that episodes are drawn from.
class TaskPool {
 public:
  TaskPool(std::vector<Task> tasks, std::optional<Rules> rules, int eval_percent = kEvalPercent);

  std::optional<Rules> rules() const { return rules_; }
  const std::vector<std::shared_ptr<Problem>>& in(Split split) const { return splits_.at(split); }
  // Null if there is none.
  std::shared_ptr<Problem> find(const std::string& id) const;
  // The next task that `random` draws and that is not known to be bad, or null if all are. Bad tasks are skipped and
  // not removed, so that a seed leads to the same task whichever of them had been found before.
  std::shared_ptr<Problem> draw(Split split, std::mt19937_64& random) const;

 private:
  std::optional<Rules> rules_;
  std::map<Split, std::vector<std::shared_ptr<Problem>>> splits_;
  std::map<std::string, std::shared_ptr<Problem>> by_id_;
};

// What is served when no set is named: synthetic tasks of a few operators, large enough to time if they are for a GPU.
std::vector<Task> built_in_tasks(uint64_t seed, bool for_gpu);

}  // namespace kettlecorn::env
