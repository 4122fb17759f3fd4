#include "build/row_checks.hpp"

namespace kettlecorn {

void RowChecks::start() {
  const std::scoped_lock lock(mutex_);
  if (!run_) run_.emplace(options_);
  if (!filter_) filter_.emplace(*run_, options_, parser_, std::vector<Task>(), false);
}

bool RowChecks::matches_benchmark(const Task& task) {
  start();
  return filter_->find_in_benchmark(filter_->benchmark_signature(task)).has_value();
}

Verdict RowChecks::judge(const Task& task, const std::string& code) {
  start();
  return run_->judge().judge(task, {task.name, code}).verdict;
}

}  // namespace kettlecorn
