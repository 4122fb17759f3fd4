#include "run/scores.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace kettlecorn {
namespace {

constexpr std::array kSpeedups = {0.0, 0.5, 0.8, 1.0, 1.5, 2.0};
constexpr std::array kUsualKs = {1, 5, 10, 20, 50, 100};

bool is_scored(const Attempt& attempt) { return is_about_candidate(attempt.status); }
bool is_correct(const Attempt& attempt) { return attempt.status == Status::Correct; }

void add(Share& share, double value) { share.value += (value - share.value) / static_cast<double>(++share.tasks); }

std::set<int> usable_ks(const std::vector<TaskAttempts>& tasks, const std::vector<int>& asked) {
  int most = 1;
  for (const TaskAttempts& task : tasks) {
    if (!task.exclusion()) most = std::max(most, static_cast<int>(std::ranges::count_if(task.attempts, is_scored)));
  }
  std::set<int> ks(asked.begin(), asked.end());
  if (asked.empty()) ks = {kUsualKs.begin(), kUsualKs.end()};
  if (asked.empty()) ks.insert(most);
  std::erase_if(ks, [&](int k) { return k > most; });
  return ks;
}

void add_speeds(const TaskAttempts& task, std::span<const double> ps, Scores& scores) {
  const int64_t n = std::ranges::count_if(task.attempts, is_scored);
  for (const double p : ps) {
    const int64_t fast = std::ranges::count_if(
        task.attempts, [&](const Attempt& attempt) { return is_correct(attempt) && (p == 0 || attempt.speedup > p); });
    add(scores.fast[p], n == 0 ? 0 : pass_at_k(n, fast, 1));
    add(scores.fast_best[p], fast > 0 ? 1 : 0);
  }
}

std::optional<Share> mean_sol_score(const std::vector<TaskAttempts>& tasks) {
  Share mean;
  bool is_known = false;
  for (const TaskAttempts& task : tasks) {
    if (task.exclusion() || task.shrunk) continue;
    double sum = 0;
    for (const Attempt& attempt : task.attempts) {
      if (is_correct(attempt) && !attempt.sol_score) return std::nullopt;
      is_known |= attempt.sol_score.has_value();
      sum += attempt.sol_score.value_or(0);
    }
    add(mean, sum / std::max(1.0, static_cast<double>(std::ranges::count_if(task.attempts, is_scored))));
  }
  return is_known ? std::optional(mean) : std::nullopt;
}

}  // namespace

std::optional<Status> TaskAttempts::exclusion() const {
  if (std::ranges::count(attempts, Status::BadTask, &Attempt::status) > 0) return Status::BadTask;
  if (!attempts.empty() && std::ranges::none_of(attempts, is_scored)) return Status::InternalError;
  return std::nullopt;
}

bool TaskAttempts::solved() const { return std::ranges::any_of(attempts, is_correct); }

TaskAttempts attempts_at(const LoggedTask& task, bool by_harness) {
  TaskAttempts found = {task.id, task.level, task.problem};
  for (const LoggedAnswer& answer : task.answers) {
    const Verdict& verdict = by_harness && answer.harness ? *answer.harness : answer.verdict;
    found.attempts.push_back(attempt_of(answer.sample, verdict));
    found.shrunk |= verdict.shrunk;
  }
  return found;
}

double pass_at_k(int64_t n, int64_t correct, int64_t k) {
  if (n - correct < k) return 1;
  double none = 1;
  for (int64_t i = 0; i < k; ++i) none *= static_cast<double>(n - correct - i) / static_cast<double>(n - i);
  return 1 - none;
}

Scores score(const std::vector<TaskAttempts>& tasks, const std::vector<int>& ks, bool timing,
             std::span<const double> ps) {
  Scores scores = {.pure = 0, .sol_score = mean_sol_score(tasks)};
  const std::set<int> usable = usable_ks(tasks, ks);
  double log_speedups = 0;
  for (const TaskAttempts& task : tasks) {
    for (const Attempt& attempt : task.attempts) ++scores.statuses[attempt.status];
    if (const auto why = task.exclusion()) {
      scores.excluded[*why].push_back(task.id);
      continue;
    }
    const int64_t n = std::ranges::count_if(task.attempts, is_scored);
    const int64_t correct = std::ranges::count_if(task.attempts, is_correct);
    ++scores.tasks;
    scores.unanswered += n == 0 ? 1 : 0;
    scores.answers += n;
    scores.correct += correct;
    scores.compiled += n - std::ranges::count(task.attempts, Status::CompileError, &Attempt::status);
    for (const int k : usable) add(scores.pass_at[k], n == 0 ? 0 : pass_at_k(n, correct, std::min<int64_t>(k, n)));
    if (n > 0 && !usable.empty() && n < *usable.rbegin()) ++scores.short_of_answers;
    for (const Attempt& attempt : task.attempts) {
      if (!is_correct(attempt) || !scores.pure) continue;
      scores.pure = attempt.pure ? std::optional(*scores.pure + (*attempt.pure ? 1 : 0)) : std::nullopt;
    }
    if (timing && !task.shrunk) add_speeds(task, ps.empty() ? kSpeedups : ps, scores);
    for (const Attempt& attempt : task.attempts) {
      if (!is_correct(attempt) || attempt.speedup.value_or(0) <= 0) continue;
      ++scores.timed;
      log_speedups += std::log(attempt.speedup.value_or(1));
    }
  }
  if (scores.timed > 0) scores.geomean_speedup = std::exp(log_speedups / static_cast<double>(scores.timed));
  return scores;
}

}  // namespace kettlecorn
