#pragma once

#include <chrono>
#include <map>
#include <thread>
#include <vector>

#include "judge/verdict.hpp"
#include "serve/event_loop.hpp"
#include "serve/fair_queue.hpp"
#include "serve/metrics.hpp"
#include "serve/refusal.hpp"

namespace kettlecorn::env {

struct Caller {
  uint64_t connection = 0;
  std::string client;         // clients get equal shares
  bool on_websocket = false;  // then it cannot come back once its connection has closed
  double deadline_seconds = 0;
  Stopwatch since_request;

  double seconds_left() const { return deadline_seconds - since_request.seconds(); }
};

struct Job {
  std::string key;  // jobs with one key have one result
  std::string task;
  std::function<Verdict(const std::stop_token&)> work;
};

struct SchedulerOptions {
  int jobs = 1;
  int capacity = 1024;          // of the queue
  double timeout_seconds = 30;  // the longest that a job runs, as a rule
};

// Decides which jobs are taken, runs them on threads of their own, and answers every caller in time. All its methods
// must be called on the event loop.
//
// A job lives while somebody waits for it. A caller whose time runs out is told to ask again, and counts as waiting for
// a while longer, so a build that takes minutes still ends, and the repeated request gets its verdict.
class Scheduler {
 public:
  Scheduler(EventLoop& loop, Metrics& metrics, const SchedulerOptions& options);

  void submit(Job job, const Caller& caller, Responder<Verdict> respond);
  void disconnect(uint64_t connection);
  void tick();

  bool has_callers() const;
  // Once the event loop has stopped: cancels all that runs, and says whether it ended in time. If not, this object must
  // live.
  bool stop(double seconds);

 private:
  struct Waiter {
    Caller caller;
    Responder<Verdict> respond;  // empty once it has been told to ask again
  };
  struct Entry {
    Job job;
    std::string client;
    std::vector<Waiter> waiters;
    Stopwatch watch;  // since it was queued, and then since it started
    std::optional<Verdict> verdict;
    std::jthread thread;  // while it runs
  };

  std::optional<Refusal> make_room(const Caller& caller);
  double expected_wait(const std::string& client) const;
  void start_jobs();
  void finish(FairQueue::Id id, const Verdict& verdict);
  void drop_if_abandoned(FairQueue::Id id);
  // Calls `decide` for each waiter. It may set a refusal to send, and returns whether to remove the waiter.
  void review_waiters(const std::function<bool(FairQueue::Id, const Waiter&, std::optional<Refusal>&)>& decide);

  EventLoop& loop_;
  Metrics& metrics_;
  SchedulerOptions options_;
  FairQueue queue_;
  std::map<std::string, FairQueue::Id> by_key_;
  FairQueue::Id last_id_ = 0;
  int running_ = 0;
  double mean_seconds_ = 1;
  int samples_ = 1;
  std::atomic<int> threads_ = 0;
  std::map<FairQueue::Id, Entry> entries_;
};

}  // namespace kettlecorn::env
