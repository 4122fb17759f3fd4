#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "judge/judge.hpp"
#include "llm/prompts.hpp"
#include "serve/deck.hpp"
#include "serve/reward.hpp"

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
  Purse purse{{}};
  std::vector<Step> steps;

  std::string last_request;  // the client's name for its last step, so that repeating it uses no turn
  std::string last_reply;    // the hash of that step's
  bool stepping = false;
  Stopwatch idle;
  int64_t row = 0;  // in the store, once it has a step

  int turn() const { return static_cast<int>(steps.size()); }
  bool done() const { return turn() >= max_turns || (!steps.empty() && steps.back().ends_episode); }
};

// What a model is given at the start of an episode.
std::string prompt_of(const Episode& episode, JudgeOptions options);

// Judges a model's reply. Whatever is the task's doing comes back as BadTask, so Unsupported is the candidate's.
Verdict judge_code(Judge& judge, const Problem& problem, const std::string& code, const std::stop_token& stop);

// Pays for a verdict that is about the candidate, and words it. `key` is its Submission's.
Step settle(Verdict verdict, const std::string& key, const Problem& problem, Purse& purse, Baselines& baselines);

}  // namespace kettlecorn::env
