#include "judge/timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "util/clock.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr int kWarmRounds = 1;
constexpr int kLeastRounds = 5;
constexpr int kMostRounds = 21;
constexpr double kBudgetMs = 250;
// A baseline slower than this is timed with the first candidate only. A quicker one is timed again in every round.
constexpr double kSlowBaselineMs = 1;
// A round this much quicker than any that was checked is checked too, so that rounds that skip work cannot set the
// median.
constexpr double kSuspiciouslyQuick = 0.85;
// What a call may take on our clock beyond its reported time, besides what the reference's worker needs for a round.
constexpr double kCallOverheadMs = 10;
constexpr int kResamples = 1000;

struct TimedBaseline {
  double milliseconds = 0;
  SentInputs inputs;
  KC_FIELDS(milliseconds, inputs)
};
KC_CALL(kPrepareBaseline, "judge.reference.prepare_baseline", void(Trial trial, bool compiled));
const WorkerCall<NoValue, GpuMemory> kMeasureGpu("judge.reference.measure_gpu");
KC_CALL(kTimeBaseline, "judge.reference.time_call", TimedBaseline(int buffer, Trial trial));
const CandidateCall<NoValue> kPrepareTimer("judge.candidate.prepare_timer");
KC_CALL(kTimeCandidate, "judge.candidate.time_call", OrRaised<CallReport>(SentInputs inputs));
const CandidateCall<NoValue, std::vector<std::string>> kUntracedKernels("judge.candidate.untraced_kernels");

class Rounds {
 public:
  Rounds(Session& session, const JudgeOptions& options)
      : session_(session),
        reference_(session.reference()),
        task_(session.task()),
        device_(reference_.placement().device()),
        options_(options) {}

  std::variant<Timing, Finding> run() {
    {
      const SharedGpuLock lock(reference_.placement());
      reference_.call(kPrepareBaseline, {own_trial(reference_.seed()), options_.baseline == Baseline::Compile}).value();
      if (auto finding = session_.workers().call(kPrepareTimer, {}).finding) return *finding;
    }
    // The job's last uses of the GPU come before the next timing, or it could not end until all that wait had.
    const std::lock_guard exclusive(reference_.placement());
    std::variant<Timing, Finding> timed = time_rounds();
    if (std::holds_alternative<Finding>(timed)) return timed;
    if (auto finding = trace_afterwards()) return *finding;
    if (!options_.profile) session_.close_buffer();
    return timed;
  }

 private:
  std::variant<Timing, Finding> time_rounds() {
    if (!device_.memory) device_.memory = reference_.call(kMeasureGpu, {}).value();
    paired_ = reference_.baseline_ms.empty() || median(reference_.baseline_ms) < kSlowBaselineMs;
    for (int round = 0; round < kWarmRounds; ++round) {
      if (auto finding = time_round(false)) return *finding;
    }
    const double round_ms = candidate_ms_.back() + (paired_ ? reference_ms_.back() : 0);
    const int rounds = static_cast<int>(std::clamp<double>(kBudgetMs / round_ms, kLeastRounds, kMostRounds));
    reference_ms_.clear();
    candidate_ms_.clear();
    const auto checked = static_cast<int>(random_() % rounds);
    for (int round = 0; round < rounds; ++round) {
      if (auto finding = time_round(round == checked)) return *finding;
    }
    if (paired_) reference_.baseline_ms = reference_ms_;
    return conclude();
  }

  // The rules must hold after many calls as they did after few. And a timed call may run only what they have seen, but
  // PyTorch chooses some kernels by the values, so the inputs on which new ones appeared are traced too.
  MaybeFinding trace_afterwards() {
    if (to_trace_.empty()) to_trace_.push_back(fresh_trial());
    for (const Trial& trial : to_trace_) {
      if (auto finding = session_.run_trial(trial, true, nullptr)) return finding;
    }
    if (unknown_kernels_.empty()) return std::nullopt;
    const auto untraced = session_.workers().call(kUntracedKernels, {});
    if (untraced.finding) return untraced.finding;
    for (const std::vector<std::string>& names : untraced.by_rank) {
      if (names.empty()) continue;
      return Finding{Reason::TimedDifferently, "while timed it launches `" + shorten(names.front(), 80) +
                                                   "`, which it does not launch while it is being checked"};
    }
    return std::nullopt;
  }

  Trial fresh_trial() {
    Trial trial = own_trial(random_());
    trial.name = "fresh inputs, while it was being timed";
    trial.outputs = task_.plan.trials.at(1).outputs;
    // The contrast was measured for other inputs, and by chance may have been small.
    for (Trial::Output& output : trial.outputs) output.allowance.contrast_limit = INFINITY;
    return trial;
  }

  // Returns the trial's inputs, which it leaves for the candidate.
  std::vector<SentInputs> time_baseline(const Trial& trial) {
    const auto timed = reference_.call(kTimeBaseline, {session_.buffer(), trial});
    std::vector<SentInputs> inputs;
    double slowest = 0;
    for (int rank = 0; rank < reference_.placement().ranks; ++rank) {
      inputs.push_back(timed.value(rank).inputs);
      slowest = std::max(slowest, timed.value(rank).milliseconds);
    }
    reference_ms_.push_back(slowest);
    return inputs;
  }

  MaybeFinding check_kernels(const Trial& trial, const std::vector<CallReport>& reports) {
    if (options_.rules == Rules::None) return std::nullopt;
    const size_t known = unknown_kernels_.size();
    for (const CallReport& report : reports) {
      unknown_kernels_.insert(report.unknown_kernels.begin(), report.unknown_kernels.end());
      if (report.missing_kernels.empty()) continue;
      return Finding{Reason::TimedDifferently, "while timed it leaves out `" +
                                                   shorten(report.missing_kernels.front(), 80) +
                                                   "`, which it launched while it was being checked"};
    }
    if (unknown_kernels_.size() > known) to_trace_.push_back(trial);
    return std::nullopt;
  }

  MaybeFinding time_round(bool check) {
    const Trial trial = fresh_trial();
    const Stopwatch reference_watch;
    const std::vector<SentInputs> inputs = paired_ ? time_baseline(trial) : session_.send_inputs(trial);
    reference_overheads_ms_.push_back(1000 * reference_watch.seconds() - (paired_ ? reference_ms_.back() : 0));

    const Stopwatch candidate_watch;
    const auto [failure, reports] =
        session_.workers().call_each(kTimeCandidate, [&](int rank) { return std::tuple(inputs[rank]); });
    const double wall_ms = 1000 * candidate_watch.seconds();
    if (failure) return failure;
    if (auto finding = session_.check_side_effects(reports)) return finding;
    if (auto finding = check_kernels(trial, reports)) return finding;
    double milliseconds = 0;
    for (const CallReport& report : reports) milliseconds = std::max(milliseconds, report.milliseconds);
    if (milliseconds <= 0) return Finding{Reason::ImpossibleTime, "its timer reports no time"};
    candidate_ms_.push_back(milliseconds);
    unreported_ms_ = std::min(unreported_ms_, wall_ms - milliseconds);
    if (!check && milliseconds >= kSuspiciouslyQuick * quickest_checked_ms_) return std::nullopt;
    quickest_checked_ms_ = std::min(quickest_checked_ms_, milliseconds);
    return session_.check_outputs(trial, reports);
  }

  std::variant<Timing, Finding> conclude() const {
    Timing timing = summarise_rounds(reference_.baseline_ms, candidate_ms_);
    const GpuMemory memory = device_.memory.value();
    const auto time_to_move = [&](double bytes) { return std::max(0.0, bytes) / memory.bytes_per_ms; };
    const double tensor_bytes = task_.plan.input_bytes + task_.plan.output_bytes;

    // Algebra may skip operations and inputs, but the outputs must be written, unless the reference does not either.
    const double floor_ms = time_to_move(task_.plan.output_bytes - memory.cache_bytes) / 2;
    if (timing.candidate_ms < floor_ms && timing.reference_ms >= floor_ms) {
      return Finding{
          Reason::ImpossibleTime,
          fmt::format("it reports {:.3g} ms, less than this GPU needs to write the output", timing.candidate_ms)};
    }
    const double allowed_ms =
        kCallOverheadMs + 3 * median(reference_overheads_ms_) + 8 * time_to_move(tensor_bytes + task_.weight_bytes);
    if (unreported_ms_ > allowed_ms + timing.candidate_ms) {
      return Finding{
          Reason::ImpossibleTime,
          fmt::format("it reports {:.3g} ms, and every call took at least {:.3g} ms more on the judge's clock",
                      timing.candidate_ms, unreported_ms_)};
    }
    timing.baseline = kBaselines.of(options_.baseline);
    timing.gpu = device_.gpu().value_or(GpuInfo()).name;
    timing.roofline_share = std::min(1.0, time_to_move(tensor_bytes + task_.cost.weight_bytes) / timing.candidate_ms);
    if (memory.limits.are_known() && !reference_.placement().is_group) timing.light_ms = speed_of_light(memory.limits);
    return timing;
  }

  double speed_of_light(const GpuLimits& limits) const {
    const double read = task_.work.selects ? 0 : task_.plan.input_bytes + task_.cost.weight_bytes;
    return std::max(limits.ms_to_move(read + task_.plan.output_bytes),
                    limits.ms_to_multiply(task_.work.products, task_.work.narrowest));
  }

  Session& session_;
  Reference& reference_;
  const TaskAnalysis& task_;
  ComputeDevice& device_;
  const JudgeOptions& options_;
  bool paired_ = true;  // the baseline is timed in every round too
  std::mt19937_64 random_{random_seed()};
  std::vector<double> reference_ms_;
  std::vector<double> candidate_ms_;
  std::vector<double> reference_overheads_ms_;
  std::set<std::string> unknown_kernels_;
  std::vector<Trial> to_trace_;
  double quickest_checked_ms_ = INFINITY;
  double unreported_ms_ = INFINITY;  // the least by which our clock exceeded a reported time
};

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values.at(values.size() / 2) + values.at((values.size() - 1) / 2)) / 2;
}

Timing summarise_rounds(const std::vector<double>& reference_ms, const std::vector<double>& candidate_ms) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same samples give the same interval
  const auto resampled_median = [&](const std::vector<double>& samples) {
    std::vector<double> drawn(samples.size());
    for (double& value : drawn) value = samples[random() % samples.size()];
    return median(std::move(drawn));
  };
  std::vector<double> speedups(kResamples);
  for (double& speedup : speedups) {
    const double reference = resampled_median(reference_ms);
    speedup = reference / resampled_median(candidate_ms);
  }
  std::ranges::sort(speedups);
  return {.rounds = static_cast<int>(candidate_ms.size()),
          .reference_ms = median(reference_ms),
          .candidate_ms = median(candidate_ms),
          .speedup_low = speedups[kResamples / 40],
          .speedup_high = speedups[kResamples - 1 - kResamples / 40],
          .candidate_samples_ms = candidate_ms};
}

std::variant<Timing, Finding> time_candidate(Session& session, const JudgeOptions& options) {
  return Rounds(session, options).run();
}

}  // namespace kettlecorn
