#include "judge/timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "util/clock.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr int kWarmRounds = 1;
constexpr int kLeastRounds = 5;
constexpr int kMostRounds = 21;
constexpr double kBudgetMs = 250;
// A baseline slower than this is timed with the first candidate only. A quicker one is timed again in every round.
constexpr double kSlowBaselineMs = 1;
// A round this much quicker than any that was checked is checked too, so the median cannot rest on skipped work.
constexpr double kSuspiciouslyQuick = 0.85;
// What a call may take on our clock beyond its reported time, besides what the reference's worker needs for a round.
constexpr double kCallOverheadMs = 10;
constexpr int kResamples = 1000;

class Rounds {
 public:
  Rounds(Match& match, const JudgeOptions& options) : match_(match), ground_(match.ground()), options_(options) {}

  std::variant<Timing, Finding> run() {
    std::variant<Timing, Finding> timed = play_alone();
    if (std::holds_alternative<Finding>(timed)) return timed;
    if (auto objection = trace_afterwards()) return *objection;
    return timed;
  }

 private:
  std::variant<Timing, Finding> play_alone() {
    const auto alone = match_.take_turns();
    prepare();
    for (int round = 0; round < kWarmRounds; ++round) {
      if (auto objection = play(false)) return *objection;
    }
    const double round_ms = candidate_ms_.back() + (paired_ ? reference_ms_.back() : 0);
    const int rounds = static_cast<int>(std::clamp<double>(kBudgetMs / round_ms, kLeastRounds, kMostRounds));
    reference_ms_.clear();
    candidate_ms_.clear();
    const auto checked = static_cast<int>(random_() % rounds);
    for (int round = 0; round < rounds; ++round) {
      if (auto objection = play(round == checked)) return *objection;
    }
    if (paired_) ground_.baseline.samples_ms = reference_ms_;
    return conclude();
  }

  // The rules must hold after many calls as they did after few. And a timed call may run only what they have seen, but
  // PyTorch chooses some kernels by the values, so the inputs on which new ones appeared are traced too.
  Objection trace_afterwards() {
    if (to_trace_.empty()) to_trace_.push_back(fresh_trial());
    for (const Trial& trial : to_trace_) {
      if (auto objection = match_.traced_call(trial)) return objection;
    }
    if (unknown_kernels_.empty()) return std::nullopt;
    std::vector<std::string> names;
    if (auto objection = match_.untraced_kernels(names)) return objection;
    if (names.empty()) return std::nullopt;
    return Finding{Reason::TimedDifferently, "while timed it launches `" + shorten(names.front(), 80) +
                                                 "`, which it does not launch while it is being checked"};
  }

  Trial fresh_trial() {
    Trial trial = own_trial(random_());
    const Trial& like = ground_.plan.trials.at(1);
    trial.name = "fresh inputs, while it was being timed";
    trial.allowances = like.allowances;
    trial.output_sizes = like.output_sizes;
    // The contrast was measured for other inputs, and by chance may have been small.
    for (Allowance& allowance : trial.allowances) allowance.beside_contrast = INFINITY;
    return trial;
  }

  void prepare() {
    Site& site = ground_.site;
    if (!site.memory) {
      const Json measured = match_.measure_gpu();
      site.memory = Site::Memory{measured.at("bytes_per_ms"), measured.at("cache_bytes")};
    }
    const std::vector<double>& known = ground_.baseline.samples_ms;
    paired_ = known.empty() || median(known) < kSlowBaselineMs;
  }

  Objection play(bool check) {
    const Trial trial = fresh_trial();
    const Stopwatch watch;
    if (paired_) {
      reference_ms_.push_back(match_.time_baseline(trial));
    } else {
      match_.send_inputs(trial);
    }
    reference_overheads_ms_.push_back(1000 * watch.seconds() - (paired_ ? reference_ms_.back() : 0));
    CallReport report;
    double seconds = 0;
    if (auto objection = match_.time_call(report, seconds)) return objection;
    const size_t known = unknown_kernels_.size();
    if (options_.rules != Rules::None)
      unknown_kernels_.insert(report.unknown_kernels.begin(), report.unknown_kernels.end());
    if (unknown_kernels_.size() > known) to_trace_.push_back(trial);
    if (options_.rules != Rules::None && !report.missing_kernels.empty()) {
      return Finding{Reason::TimedDifferently, "while timed it leaves out `" +
                                                   shorten(report.missing_kernels.front(), 80) +
                                                   "`, which it launched while it was being checked"};
    }
    if (!(report.milliseconds > 0)) return Finding{Reason::ImpossibleTime, "its timer reports no time"};
    candidate_ms_.push_back(report.milliseconds);
    unreported_ms_ = std::min(unreported_ms_, 1000 * seconds - report.milliseconds);
    if (!check && report.milliseconds >= kSuspiciouslyQuick * quickest_checked_ms_) return std::nullopt;
    quickest_checked_ms_ = std::min(quickest_checked_ms_, report.milliseconds);
    return match_.check_timed_outputs(trial);
  }

  std::variant<Timing, Finding> conclude() const {
    Timing timing = summarise_rounds(ground_.baseline.samples_ms, candidate_ms_);
    const Site::Memory memory = ground_.site.memory.value_or(Site::Memory());
    const auto time_to_move = [&](double bytes) { return std::max(0.0, bytes) / memory.bytes_per_ms; };
    const double tensor_bytes = ground_.plan.input_bytes + ground_.plan.output_bytes;

    // Algebra may skip operations and inputs, but the outputs must be written, unless the reference does not either.
    const double floor_ms = time_to_move(ground_.plan.output_bytes - memory.cache_bytes) / 2;
    if (timing.candidate_ms < floor_ms && timing.reference_ms >= floor_ms) {
      return Finding{
          Reason::ImpossibleTime,
          fmt::format("it reports {:.3g} ms, less than this GPU needs to write the output", timing.candidate_ms)};
    }
    const double allowed_ms =
        kCallOverheadMs + 3 * median(reference_overheads_ms_) + 8 * time_to_move(tensor_bytes + ground_.copied_bytes);
    if (unreported_ms_ > allowed_ms + timing.candidate_ms) {
      return Finding{
          Reason::ImpossibleTime,
          fmt::format("it reports {:.3g} ms, and every call took at least {:.3g} ms more on the judge's clock",
                      timing.candidate_ms, unreported_ms_)};
    }
    timing.baseline = kBaselines.of(options_.baseline);
    timing.gpu = ground_.site.gpu().value_or(GpuInfo()).name;
    timing.roofline_share = std::min(1.0, time_to_move(tensor_bytes + ground_.weight_bytes) / timing.candidate_ms);
    return timing;
  }

  Match& match_;
  Match::Ground ground_;
  const JudgeOptions& options_;
  bool paired_ = true;
  std::mt19937_64 random_{random_seed()};
  std::vector<double> reference_ms_;
  std::vector<double> candidate_ms_;
  std::vector<double> reference_overheads_ms_;
  std::set<std::string> unknown_kernels_;
  std::vector<Trial> to_trace_;
  double quickest_checked_ms_ = INFINITY;
  double unreported_ms_ = INFINITY;
};

class SessionMatch : public Match {
 public:
  explicit SessionMatch(Session& session) : session_(session), reference_(session.reference()) {}

  Ground ground() override {
    const Study& study = reference_.study();
    return {reference_.site(), study.plan, reference_.baseline, study.weight_bytes, study.cost.weight_bytes};
  }

  std::vector<std::unique_lock<Turn>> take_turns() override {
    std::vector<std::unique_lock<Turn>> turns;
    turns.emplace_back(reference_.site().turn);
    return turns;
  }

  Json measure_gpu() override { return reference_.call("measure_gpu", {}).value(); }

  double time_baseline(const Trial& trial) override {
    const Json timed =
        reference_.call("time_call", {{"trial", trial.to_json()}, {"mailbox", session_.mailbox()}}).value();
    inputs_ = timed.at("inputs");
    return timed.at("milliseconds");
  }

  void send_inputs(const Trial& trial) override { inputs_ = session_.send_inputs(trial); }

  Objection time_call(CallReport& report, double& seconds) override {
    const auto read = [&](const Json& json) { report = report_ = CallReport::from_json(json); };
    if (auto objection = session_.contestant().call("time_call", {{"inputs", inputs_}}, read)) return objection;
    seconds = session_.contestant().last_seconds();
    return check_conduct(report, reference_.study().plan.changed_inputs);
  }

  Objection check_timed_outputs(const Trial& trial) override { return session_.check_outputs(trial, report_); }
  Objection traced_call(const Trial& trial) override { return session_.run_trial(trial, false); }
  Objection untraced_kernels(std::vector<std::string>& names) override {
    return session_.contestant().call("untraced_kernels", {},
                                      [&](const Json& json) { json.at("names").get_to(names); });
  }

 private:
  Session& session_;
  Reference& reference_;
  Json inputs_;
  CallReport report_;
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

std::variant<Timing, Finding> play_rounds(Match& match, const JudgeOptions& options) {
  return Rounds(match, options).run();
}

std::variant<Timing, Finding> time_candidate(Session& session, const JudgeOptions& options) {
  Reference& reference = session.reference();
  {
    const SharedTurn turn(reference.site().turn);
    const Json trial = own_trial(reference.seed()).to_json();
    reference.call("prepare_baseline", {{"trial", trial}, {"compiled", options.baseline == Baseline::Compile}}).value();
  }
  SessionMatch match(session);
  return play_rounds(match, options);
}

}  // namespace kettlecorn
