#include "serve/reward.hpp"

#include <algorithm>
#include <cmath>

#include "judge/timing.hpp"
#include "judge/workload_verdicts.hpp"

namespace kettlecorn::env {
namespace {

constexpr double kForBeingCorrect = 0.3;
constexpr double kLeastForSpeed = -0.2;
constexpr double kMostForSpeed = 3;
constexpr double kPinnedSeconds = 1800;
// A timing's interval covers the noise among its own rounds. This is for the noise from one process to the next.
constexpr double kLeastImprovement = 1.05;

// The score of a correct answer, if it ran `times` as fast as was measured.
double score_of_correct(const Verdict& verdict, RewardKind kind, double times) {
  if (kind == RewardKind::Correctness) return 1;
  if (!verdict.timing) return kForBeingCorrect;
  if (kind == RewardKind::Roofline)
    return kForBeingCorrect + (1 - kForBeingCorrect) * times * verdict.timing->roofline_share;
  return kForBeingCorrect + std::clamp(std::log2(times * verdict.timing->speedup_low), kLeastForSpeed, kMostForSpeed);
}

}  // namespace

double RewardTracker::reward_for(const Verdict& verdict, const std::string& key) {
  if (verdict.status != Status::Correct) return 0;
  const double share = options_.by_kernel_share && verdict.pure != true ? verdict.kernel_share.value_or(0) : 1;
  const double score = share * score_of_correct(verdict, options_.kind, 1);
  const bool is_best = correct_.insert(key).second && score > to_beat_;
  const double gain = is_best ? score - best_ : 0;
  if (is_best) {
    const double interval = verdict.timing ? verdict.timing->speedup_high / verdict.timing->speedup_low : 1;
    best_ = score;
    to_beat_ = share * score_of_correct(verdict, options_.kind, kLeastImprovement * std::max(1.0, interval));
  }
  return options_.improvement_only ? gain : score;
}

void Baselines::apply(const std::string& task_key, Verdict& verdict) {
  if (!verdict.timing || verdict.timing->candidate_samples_ms.empty()) return;
  std::erase_if(pinned_, [](const auto& entry) { return entry.second.unused.seconds() > kPinnedSeconds; });
  const auto restate = [&](Timing& timing, size_t workload) {
    const std::string key = task_key + timing.gpu + " " + std::to_string(workload);
    Pinned& pinned = pinned_.try_emplace(key, Pinned{timing.reference_ms}).first->second;
    pinned.unused = {};
    const Timing restated = summarise_rounds({pinned.milliseconds}, timing.candidate_samples_ms);
    timing.reference_ms = pinned.milliseconds;
    timing.speedup_low = restated.speedup_low;
    timing.speedup_high = restated.speedup_high;
    return timing.reference_ms / timing.candidate_ms;
  };
  verdict.speedup = restate(*verdict.timing, 0);
  verdict.sol_score = verdict.timing->sol_score();
  for (size_t number = 0; number < verdict.workloads.size(); ++number) {
    WorkloadResult& workload = verdict.workloads[number];
    if (!workload.timing) continue;
    workload.speedup = restate(*workload.timing, number);
    workload.sol_score = workload.timing->sol_score();
  }
  if (!verdict.workloads.empty()) average_speedups(verdict);
}

}  // namespace kettlecorn::env
