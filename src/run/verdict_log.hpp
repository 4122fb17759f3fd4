// The tasks, answers and verdicts of the latest eval and of the latest audit, as tables in the store. Scores, `report`
// and `show` are made from these, since the results of jobs can be found only by their hashes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/verdict.hpp"
#include "spec/task.hpp"
#include "store/store.hpp"

namespace kettlecorn {

enum class RunKind : uint8_t { Build, Eval, Audit, Trajectories };
inline constexpr auto kRunKinds = names_of<RunKind>("build", "eval", "audit", "trajectories");

struct LoggedAnswer {
  int64_t number = 0;
  int64_t sample = 0;
  Verdict verdict;
  std::optional<Verdict> harness;  // by KernelBench's own checks
};

struct LoggedTask {
  int64_t number = 0;
  std::string id;
  int64_t level = 0;
  int64_t problem = 0;
  int64_t expected = 0;  // more than `answers` has while some are still to be judged
  std::vector<LoggedAnswer> answers;
};

struct LoggedRun {
  RunKind kind = RunKind::Eval;
  bool finished = false;
  bool timing = false;
  std::string settings;  // JSON
  std::vector<int> ks;
  std::vector<LoggedTask> tasks;
};

class VerdictLog {
 public:
  // Starts empty. The last finished log of this kind is set aside until finish(). Thread-safe.
  VerdictLog(Store& store, RunKind kind, const Json& settings, bool timing, const std::vector<int>& ks = {});

  // `answers` is how many verdicts the task will get.
  void add_task(int64_t number, const Task& task, int64_t answers);
  void add_verdict(int64_t number, int64_t task, int64_t sample, std::string_view code, const Verdict& verdict);
  void add_harness_verdict(int64_t number, const Verdict& verdict);
  LoggedRun read() const;
  // The `kept` tasks, which are from read_last_finished(), follow the others with their verdicts.
  void finish(const std::vector<LoggedTask>& kept = {});

 private:
  Database* database_;
  fs::path folder_;
  RunKind kind_;
  std::string_view name_;  // the kind's, which its tables start with
};

// The log itself, or the one that an unfinished run has set aside.
std::optional<LoggedRun> read_last_finished(Store& store, RunKind kind);

bool has_verdict_log(StoreSnapshot& store, RunKind kind);
// Code is left in the store until it is asked for.
LoggedRun read_verdict_log(StoreSnapshot& store, RunKind kind);
std::string logged_code(StoreSnapshot& store, RunKind kind, const LoggedTask& task);
std::string logged_code(StoreSnapshot& store, RunKind kind, const LoggedAnswer& answer);
std::string logged_code(Store& store, RunKind kind, const LoggedTask& task);
std::string logged_code(Store& store, RunKind kind, const LoggedAnswer& answer);

}  // namespace kettlecorn
