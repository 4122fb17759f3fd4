#pragma once

#include <memory>
#include <string>
#include <vector>

#include "judge/judge.hpp"
#include "llm/prompts.hpp"
#include "serve/reward.hpp"
#include "serve/task_pool.hpp"

namespace kettlecorn::env {

// A model's reply, and all that is computed from its text.
struct Submission {
  explicit Submission(std::string text);

  std::string reply;
  std::string code;
  std::string reply_digest;
  std::string code_digest;
  std::string key;  // the same for code that differs only in comments and spaces
};

struct Step {
  Verdict verdict;
  double reward = 0;
  std::string feedback;
  bool ends_episode = false;  // no later answer could be worth more
};

struct Episode {
  std::string id;
  std::shared_ptr<Problem> problem;
  const Language* language = &kTriton;
  int max_turns = 0;
  RewardTracker rewards{{}};
  std::vector<Step> steps;

  std::string last_request;  // the client's name for its last step, so that repeating it uses no turn
  std::string last_reply;    // the hash of that step's reply
  bool stepping = false;
  Stopwatch idle;
  int64_t row = 0;  // in the store, once it has a step

  int turn() const { return static_cast<int>(steps.size()); }
  bool done() const { return turn() >= max_turns || (!steps.empty() && steps.back().ends_episode); }
};

// An episode is done as soon as its last step is judged, but `idle` starts anew only once that step is stored and
// answered. Until then it holds the time that the model took.
inline bool has_expired(const Episode& episode, double seconds) {
  return episode.done() && !episode.stepping && episode.idle.seconds() > seconds;
}

// What a model is given at the start of an episode.
std::string prompt_of(const Episode& episode, JudgeOptions options);

// Judges a model's reply. A failure that the task causes comes back as BadTask, so Unsupported is always caused by the
// candidate.
Verdict judge_code(Judge& judge, const Problem& problem, const std::string& code, const std::stop_token& stop);

// The reward and feedback for a verdict that is about the candidate. `key` is its Submission's.
Step make_step(Verdict verdict, const std::string& key, const Problem& problem, RewardTracker& rewards,
               Baselines& baselines);

}  // namespace kettlecorn::env
