#pragma once

#include "serve/episode_store.hpp"
#include "serve/health.hpp"
#include "serve/scheduler.hpp"

namespace kettlecorn::env {

struct ResetArguments {
  std::optional<uint64_t> seed;
  std::optional<std::string> task_id;
  std::optional<Split> split;
  const Language* language = &kTriton;
  std::string episode_id;
  std::optional<int64_t> max_turns;  // to have fewer than the server allows
};

using EpisodePtr = std::shared_ptr<Episode>;

// Starts episodes, and judges and rewards their answers. Its methods may throw a Refusal in place of responding. All
// but task_pool() and problem_named() must be called on the event loop.
class Environment {
 public:
  // `store` may be null.
  Environment(EventLoop& loop, Judge& judge, TaskPool& task_pool, Scheduler& scheduler, Metrics& metrics,
              EpisodeWriter* store, const RewardOptions& reward, int max_turns);

  const TaskPool& task_pool() const { return task_pool_; }
  const JudgeOptions& judge_options() const { return judge_.options(); }
  Health& health() { return health_; }
  bool is_storing() const { return storing_ > 0; }

  void reset(const ResetArguments& arguments, const Caller& caller, const Responder<EpisodePtr>& respond);
  // An episode of one turn, which needs no reset.
  EpisodePtr single_turn(std::shared_ptr<Problem> problem);
  std::shared_ptr<Problem> problem_named(const std::string& id) const;
  void step(const EpisodePtr& episode, const std::shared_ptr<const Submission>& submission,
            const std::string& request_id, const Caller& caller, const Responder<EpisodePtr>& respond);

 private:
  void choose_task(const ResetArguments& arguments, const std::shared_ptr<std::mt19937_64>& random,
                   const Caller& caller, const Responder<EpisodePtr>& respond);
  EpisodePtr begin(std::shared_ptr<Problem> problem, const ResetArguments& arguments);
  // For a verdict that is not about a candidate.
  Refusal refusal_for(const Verdict& verdict, Problem& problem);
  void retry_old_bad_tasks();
  // Stores the episode's last step, and then calls `done` on the event loop.
  void record(const EpisodePtr& episode, const std::shared_ptr<const Submission>& submission,
              const EventLoop::Callback& done);

  EventLoop& loop_;
  Judge& judge_;
  TaskPool& task_pool_;
  Scheduler& scheduler_;
  Metrics& metrics_;
  EpisodeWriter* store_;
  RewardOptions reward_;
  int max_turns_;
  Health health_;
  Baselines baselines_;
  std::deque<std::pair<std::shared_ptr<Problem>, Stopwatch>> bad_tasks_;  // of the pool, oldest first
  int storing_ = 0;
  bool store_works_ = true;  // only touched on `store_loop_`
  EventLoop store_loop_;     // so that a slow disk holds up only the steps that wait for it
};

}  // namespace kettlecorn::env
