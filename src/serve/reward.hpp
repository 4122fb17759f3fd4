#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "judge/verdict.hpp"
#include "util/clock.hpp"

namespace kettlecorn::env {

enum class RewardKind : uint8_t { Speedup, Correctness, Roofline };
inline constexpr auto kRewardKinds = names_of<RewardKind>("speedup", "correctness", "roofline");

struct RewardOptions {
  RewardKind kind = RewardKind::Speedup;
  bool by_kernel_share = false;
  bool improvement_only = true;  // so an episode's rewards add up to its best
};

// One episode's rewards. An answer becomes the best only if it is better by more than a timing's noise, or trying the
// same kernel again and again would collect that noise.
class RewardTracker {
 public:
  explicit RewardTracker(const RewardOptions& options) : options_(options) {}

  // Answers with one `key` are the same code.
  double reward_for(const Verdict& verdict, const std::string& key);
  // What the best answer so far scored on its own.
  double best() const { return best_; }
  const RewardOptions& options() const { return options_; }

 private:
  RewardOptions options_;
  double best_ = 0;
  double to_beat_ = 0;  // the most that another timing of the best answer might score
  std::set<std::string> correct_;
};

// Gives the rollouts of a task one baseline: the first that was measured, on whichever GPU, for as long as answers to
// that task keep coming. Otherwise the baseline's noise would decide between two equal answers.
class Baselines {
 public:
  // Restates the verdict's speedup against that baseline.
  void apply(const std::string& task_key, Verdict& verdict);

 private:
  struct Pinned {
    double milliseconds;
    Stopwatch unused;
  };
  std::map<std::string, Pinned> pinned_;
};

}  // namespace kettlecorn::env
