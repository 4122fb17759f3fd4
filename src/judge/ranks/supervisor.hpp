#pragma once

#include <atomic>
#include <future>

#include "judge/ranks/rank_log.hpp"
#include "judge/runner.hpp"
#include "util/clock.hpp"

namespace kettlecorn {

// Watches one call on every rank of a group, until all have returned or they can no longer finish.
class Supervisor {
 public:
  struct Limits {
    double seconds = INFINITY;
    double stall_seconds = INFINITY;     // for ranks that show no progress
    double gpu_hold_seconds = INFINITY;  // from when a rank last compiled
    std::function<bool()> is_building;   // polled; that time does not count
    std::stop_token stop;
  };

  Supervisor(const std::vector<Worker>& workers, std::vector<RankLog>& logs, Limits limits, bool on_gpu)
      : workers_(workers), logs_(logs), limits_(std::move(limits)), on_gpu_(on_gpu), results_(logs.size()) {}

  // Sets `ended` if the ranks are left out of step. `call` must then return soon.
  Runner::Outcome run(const std::function<MaybeFinding(int rank)>& call, std::atomic<bool>& ended);
  std::vector<CollectiveUse> collectives() const { return matcher_.totals(); }

 private:
  int ranks() const { return static_cast<int>(logs_.size()); }
  bool all_returned() const;
  MaybeFinding failure_of(int rank) const { return results_[rank].value_or(std::nullopt); }
  bool has_died(int rank) const { return results_[rank] && !workers_[rank].alive(); }
  bool can_go_on() const;
  int failed_rank() const;

  Runner::Outcome watch(std::vector<std::future<MaybeFinding>>& calls);
  void read_logs(double elapsed);
  MaybeFinding check_progress() const;
  std::string state_of(int rank) const;
  std::string states(const std::vector<int>& besides = {}) const;
  Finding describe_failure(int rank) const;

  const std::vector<Worker>& workers_;
  std::vector<RankLog>& logs_;
  Limits limits_;
  bool on_gpu_;
  CollectiveMatcher matcher_{ranks()};
  std::vector<std::optional<MaybeFinding>> results_;  // set once a rank has returned
  double seconds_ = 0;
  double held_seconds_ = 0;
  double busy_seconds_ = 0;
  Stopwatch since_progress_;
  Stopwatch since_sample_;
};

}  // namespace kettlecorn
