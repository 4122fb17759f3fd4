#include "judge/reference.hpp"

#include <algorithm>

#include "judge/ranks/merge_traces.hpp"
#include "util/accident.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/transformed.hpp"

namespace kettlecorn {
namespace {

// A task's problem may be temporary, as when another job had filled the device, so it is analysed again after this.
constexpr double kProblemSeconds = 600;

KC_CALL(kSummarise, "judge.reference.summarise", TrialSummary(Trial trial));
KC_CALL(kRerun, "judge.reference.rerun",
        Distances(Rerun way, Trial trial, std::vector<double> scales, double limit, std::vector<std::string> products,
                  int draw));
KC_CALL(kSelect, "judge.reference.select", void(std::optional<int> workload));
KC_CALL(kTrace, "judge.reference.trace", Trace(Trial trial));
const WorkerCall<NoValue> kRelease("judge.reference.release");
const WorkerCall<NoValue> kCheckGpu("judge.runner.check_gpu");

}  // namespace

Reference::Reference(const Placement& placement, Task task, const JudgeOptions& options, Depth depth)
    : placement_(placement),
      task_(std::move(task)),
      options_(options),
      depth_(depth),
      seed_(hash64(task_.source(), options.seed)) {
  analysis_.setup = {.source = task_.source(),
                     .entry_point = task_.entry_point(),
                     .device = placement.on_gpu() ? Device::Cuda : Device::Cpu,
                     .precision = options.precision,
                     .train = options.mode == Mode::Train,
                     .seed = hash64("weights", seed_) >> 33,
                     .modules = task_.modules(),
                     .names_cuda = task_.device_use().names_cuda,
                     .names_gpu = task_.device_use().names_gpu,
                     .backward = options.backward && !task_.is_multi_rank()};
}

const TaskAnalysis& Reference::analysis() {
  std::call_once(analysing_, [&] {
    analyse_alone();
    if (!analysis_.problem && !analysis_.setup.workload) analysis_.problem = analyse_workloads();
    if (analysis_.problem) {
      workloads_.clear();
      runner_.reset();
      require_room_for_workers();  // on a full disk, the problem says nothing about the task
      if (analysis_.problem->reason != Reason::MissingData)
        expiry_ = analysis_.problem->accident ? 0 : running_seconds() + kProblemSeconds;
    } else if (!workers_are_usable()) {
      expiry_ = 0;
    }
    analysed_ = true;
  });
  return analysis_;
}

void Reference::analyse_alone() {
  analysis_.problem = analyse(false);
  // The footprint is an estimate, so it may have been other jobs that filled the GPU.
  if (analysis_.problem && met_gpu_error_) analysis_.problem = analyse(true);
  if (!analysis_.shrunk_to.empty()) analysis_.notes.insert(analysis_.notes.begin(), "shrunk to " + analysis_.shrunk_to);
}

MaybeFinding Reference::analyse_workloads() {
  workloads_.clear();
  if (auto finding = find_workloads()) return finding;
  for (const auto& workload : workloads_) {
    if (MaybeFinding problem = workload->analysis().problem; problem && !workload->analysis_.is_set_aside()) {
      problem->message += " (with " + WorkloadResult{workload->analysis_.replaced}.describe() + ")";
      return problem;
    }
  }
  // A later workload's inputs may have ended the workers that the earlier ones were in.
  for (const auto& workload : workloads_) {
    if (workload->analysis_.problem) continue;
    if (auto finding = workload->workers_are_usable() ? std::nullopt : workload->load()) return finding;
  }
  return workloads_.empty() || workers_are_usable() ? std::nullopt : load();
}

bool Reference::alive() const {
  return running_seconds() < expiry_ && (!analysed_ || std::ranges::all_of(workloads_, &Reference::alive));
}

void Reference::start_workers() {
  if (!std::exchange(is_guest_, false) || !workers_are_usable()) {
    runner_.reset();
    runner_ = start_runner(placement_);
    shared_ = std::make_shared<Shared>();
  }
  shared_->workload = analysis_.setup.workload;
  analysis_.sandbox = runner_->worker().sandbox_layers();
}

void Reference::share_workers_of(const Reference& other) {
  runner_ = other.runner_;
  shared_ = other.shared_;
  is_guest_ = true;
}

// If this throws, the next thread that waits for it runs it again.
MaybeFinding Reference::analyse(bool alone) {
  analysis_.notes.clear();
  start_workers();
  TrialSettings settings{.seed = seed_, .tolerance = options_.tolerance, .depth = depth_};
  if (auto finding = fit(settings)) return finding;
  const auto reservations = placement_.reserve(alone ? placement_.device().capacity() : analysis_.footprint);
  if (auto finding = load()) return finding;
  TrialPlan& plan = analysis_.plan = plan_trials(*this, settings);
  if (plan.problem && plan.problem->reason == Reason::ConstantOutput && make_output_vary()) {
    plan = plan_trials(*this, settings);
  }
  analysis_.notes.insert(analysis_.notes.end(), plan.notes.begin(), plan.notes.end());
  if (plan.problem || depth_ == Depth::OneCall) return plan.problem;
  const SharedGpuLock lock = prepare_call();
  MaybeFinding finding = depth_ == Depth::Brief ? std::nullopt : measure_work();
  release();
  return finding ? finding : finish();
}

MaybeFinding Reference::measure_work() {
  // The widest inputs are the likeliest to make every step of the reference matter. The first may be constant.
  const auto width = [](const Trial& trial) {
    return trial.variation == Variation::Spread ? trial.size : trial.index == 1 ? 0.5 : trial.index == 0 ? 0.25 : 0;
  };
  ReferenceReplies<Trace> replies = call(kTrace, {std::ranges::max(analysis_.plan.trials, {}, width)});
  if (replies.failure) return task_failure(*replies.failure);
  auto traces = transformed(replies.by_rank, [](CallResult<Trace>& reply) { return std::move(reply).value(); });
  if (const Trace trace = merge_traces(std::move(traces)); trace.complete) analysis_.work = ReferenceWork::of(trace);
  return std::nullopt;
}

void Reference::release() { call(kRelease, {}); }

std::optional<Failure> Reference::run_on_workers(const RankCall& call) {
  std::vector<std::optional<Failure>> failures(placement_.ranks);
  const auto step = [&](int rank, double seconds, const CallExtras& extras) -> MaybeFinding {
    const std::optional<Failure>& failure = failures[rank] = call(rank, seconds, extras);
    if (failure) return Finding{Reason::TaskError, failure->message};
    return std::nullopt;
  };
  const Runner::Outcome outcome =
      runner_->run(step, {.seconds = std::max(options_.timeout_seconds, kLeastReferenceSeconds)});
  if (!outcome.finding) return std::nullopt;
  Failure failure{outcome.finding->reason == Reason::Timeout ? Failure::Kind::Timeout : Failure::Kind::Exception};
  if (outcome.failed_rank >= 0) failure = failures[outcome.failed_rank].value();
  failure.message = outcome.finding->message;
  return failure;
}

std::optional<Failure> Reference::run(const RankCall& call) {
  const std::shared_ptr<Shared> shared = shared_;
  const std::lock_guard lock(shared->mutex);
  if (accident_) return accident_;
  std::optional<Failure> failure;
  if (std::exchange(shared->workload, analysis_.setup.workload) != analysis_.setup.workload) {
    failure = run_on_workers([&](int rank, double seconds, const CallExtras& extras) {
      return runner_->worker(rank).call(kSelect, {analysis_.setup.workload}, seconds, extras).failure;
    });
  }
  if (!failure) failure = run_on_workers(call);
  if (!failure) return std::nullopt;
  if (failure->accident && !runner_->intact()) accident_ = failure;
  met_gpu_error_ |= failure->gpu_error == GpuError::OutOfMemory || failure->type == "AcceleratorError";
  if (placement_.on_gpu() && runner_->intact()) {
    shared->gpu_lost = run_on_workers([&](int rank, double seconds, const CallExtras& extras) {
                         return runner_->worker(rank).call(kCheckGpu, {}, seconds, extras).failure;
                       }).has_value();
  }
  if (analysed_ && !workers_are_usable()) expiry_ = 0;
  return failure;
}

// During the analysis, takes the GPU's lock for one call. Inputs outside the reference's domain may have ended its
// workers or left them out of step, so it first replaces them if need be. Afterwards the caller holds the lock.
SharedGpuLock Reference::prepare_call() {
  if (analysed_) return {};
  if (!workers_are_usable() && !accident_) {
    if (const MaybeFinding finding = load()) throw InternalError("cannot load the task again: " + finding->message);
    const SharedGpuLock lock(placement_);
    if (first_trial_) call(kSummarise, {*first_trial_}).value();  // the others are contrasted with it
  }
  return SharedGpuLock(placement_);
}

CallResult<TrialSummary> Reference::summarise(const Trial& trial) {
  const SharedGpuLock lock = prepare_call();
  const auto replies = call(kSummarise, {trial});
  if (replies.failure) return CallResult<TrialSummary>(*replies.failure);
  if (trial.index == 0) first_trial_ = trial;
  TrialSummary all = replies.value();
  for (int rank = 1; rank < placement_.ranks; ++rank) all.add(replies.value(rank), rank);
  return CallResult<TrialSummary>(std::move(all));
}

CallResult<Distances> Reference::rerun(Rerun way, const Trial& trial, double limit, int draw) {
  const SharedGpuLock lock = prepare_call();
  const auto replies = call_each(
      kRerun, [&](int rank) { return std::tuple(way, trial, trial.scales(rank), limit, product_operators(), draw); });
  if (replies.failure) return CallResult<Distances>(*replies.failure);
  Distances all = replies.value();
  for (int rank = 1; rank < placement_.ranks; ++rank) append(all, replies.value(rank));
  return CallResult<Distances>(std::move(all));
}

std::variant<Trial, Finding> Reference::with_own_allowances(const Trial& trial, int draws) {
  const std::lock_guard lock(mutex_);
  const std::tuple key(trial.index, trial.few_changed, draws);
  if (const auto known = measured_.find(key); known != measured_.end()) return known->second;
  std::variant<Trial, Finding> measured = measure_allowances(*this, analysis_.plan.settings, trial, draws);
  release();
  if (trial.index >= 0) measured_.emplace(key, measured);
  return measured;
}

}  // namespace kettlecorn
