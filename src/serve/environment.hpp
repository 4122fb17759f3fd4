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

// The game: dealing a task, and judging and paying for each answer. Its methods may throw a Refusal in place of
// answering. All but deck() and problem_named() are for the desk's thread.
class Environment {
 public:
  // `store` may be null.
  Environment(Desk& desk, Judge& judge, Deck& deck, Scheduler& scheduler, Metrics& metrics, EpisodeWriter* store,
              const RewardOptions& reward, int max_turns);

  const Deck& deck() const { return deck_; }
  const JudgeOptions& judge_options() const { return judge_.options(); }
  Health& health() { return health_; }
  bool is_storing() const { return storing_ > 0; }

  void reset(const ResetArguments& arguments, const Caller& caller, const Answer<EpisodePtr>& answer);
  // An episode of one turn, which needs no reset.
  EpisodePtr single_turn(std::shared_ptr<Problem> problem);
  std::shared_ptr<Problem> problem_named(const std::string& id) const;
  void step(const EpisodePtr& episode, const std::shared_ptr<const Submission>& submission,
            const std::string& request_id, const Caller& caller, const Answer<EpisodePtr>& answer);

 private:
  void deal(const ResetArguments& arguments, const std::shared_ptr<std::mt19937_64>& random, const Caller& caller,
            const Answer<EpisodePtr>& answer);
  EpisodePtr begin(std::shared_ptr<Problem> problem, const ResetArguments& arguments);
  // For a verdict that is not about a candidate.
  Refusal fault_in(const Verdict& verdict, Problem& problem);
  void forgive_old_flaws();
  // Stores the episode's last step, and then calls `done` at the desk.
  void record(const EpisodePtr& episode, const std::shared_ptr<const Submission>& submission, const Desk::Errand& done);

  Desk& desk_;
  Judge& judge_;
  Deck& deck_;
  Scheduler& scheduler_;
  Metrics& metrics_;
  EpisodeWriter* store_;
  RewardOptions reward_;
  int max_turns_;
  Health health_;
  Baselines baselines_;
  std::deque<std::pair<std::shared_ptr<Problem>, Stopwatch>> flawed_;  // the deck's, oldest first
  int storing_ = 0;
  bool store_works_ = true;  // for the store's thread
  Desk store_desk_;          // so that a slow disk holds up only the steps that wait for it
};

}  // namespace kettlecorn::env
