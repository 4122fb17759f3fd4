#include "judge/module_reference.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace kettlecorn {
namespace {

constexpr double kMiB = 1 << 20;

struct Built {
  std::vector<Weight> described;
  double weight_bytes = 0;
  KC_FIELDS(described, weight_bytes)
};
KC_CALL(kEstimate, "judge.cost.estimate", Estimate(WorkerSetup setup));
KC_CALL(kSizeGlobals, "judge.cost.size_globals", std::vector<std::pair<std::string, SizeValue>>(WorkerSetup setup));
// `allow_negative` says whether a weight that starts at zero may be perturbed to below it.
KC_CALL(kBuild, "judge.reference.build",
        Built(WorkerSetup setup, Trial trial, bool allow_negative, std::vector<std::string> activations));

struct Budgets {
  Budget leave_alone;  // within it, a task keeps its size
  Budget target;       // what a larger one is shrunk to
  Budget most;         // what is run if it will shrink no further
  Budget brief;        // what is run for a few trials, to have one size at full length
  Budget float64;      // within it, the reference's own error is measured
};

Budgets budgets_for(const Placement& placement) {
  const double memory = placement.device().capacity();
  if (placement.on_gpu()) {
    return {{2e14, memory}, {2e13, memory / 2}, {1e15, memory}, {2e14, memory}, {2e12, memory / 8}};
  }
  return {{4e9, 512 * kMiB}, {4e8, 64 * kMiB}, {4e11, memory}, {8e9, std::min(1536 * kMiB, memory)}, {1e9, 256 * kMiB}};
}

WorkerSetup with_sizes(WorkerSetup setup, const std::vector<Size>& changed) {
  setup.overrides.clear();
  for (const Size& size : changed)
    setup.overrides[size.name] = size.is_sequence ? SizeValue(size.values) : size.values[0];
  return setup;
}

// Estimating loads the task again, so the worker must not hold a reference.
Estimator estimator_in(Worker& worker, const WorkerSetup& setup) {
  return [&](const std::vector<Size>& changed) -> std::optional<Cost> {
    const CallResult<Estimate> reply = worker.call(kEstimate, {with_sizes(setup, changed)}, kLeastReferenceSeconds);
    if (reply.failure && !worker.alive()) reply.throw_failure();  // that says nothing about the sizes
    return reply.failure ? std::nullopt : std::optional(Cost::of(reply.value()));
  };
}

class ModuleReference : public Reference {
 public:
  // Without `sizes`, the task is shrunk as far as the device needs.
  ModuleReference(const Placement& placement, const Task& task, const JudgeOptions& options, Depth depth,
                  std::optional<Shrunk> sizes)
      : Reference(placement, task, options, depth), sizes_(std::move(sizes)) {}

  OtherSizes* other_sizes() override { return other_sizes_ && !analysis_.problem ? &*other_sizes_ : nullptr; }

 private:
  MaybeFinding fit(TrialSettings& settings) override {
    if (sizes_) use(*sizes_);
    if (auto finding = sizes_ ? std::nullopt : choose_sizes()) return finding;
    analysis_.entry_point = {{analysis_.setup.entry_point + "New", "ModelNew"}, "class", "forward"};
    settings.has_products = analysis_.cost.has_products || !analysis_.cost.complete;
    settings.float64_fits = budgets_for(placement_).float64.excess(analysis_.cost) <= 1;
    return std::nullopt;
  }

  void use(const Shrunk& sizes) {
    analysis_.setup = with_sizes(analysis_.setup, sizes.changed);
    analysis_.workload = {sizes.changed};
    analysis_.shrunk_to = analysis_.workload.describe();
    analysis_.cost = sizes.cost;
    analysis_.footprint = sizes.cost.footprint();
  }

  MaybeFinding choose_sizes() {
    const auto estimate = call(kEstimate, {with_sizes(analysis_.setup, {})});
    if (estimate.failure) return task_failure(*estimate.failure);
    analysis_.setup.entry_point = estimate.value().entry_point;
    const Cost full = Cost::of(estimate.value());
    use({.cost = full});
    const Budgets budgets = budgets_for(placement_);
    if (!options_.shrink || budgets.leave_alone.excess(full) <= 1) return std::nullopt;

    const auto found = call(kSizeGlobals, {analysis_.setup});
    if (found.failure) return task_failure(*found.failure);
    std::vector<Size> globals;
    for (const auto& [name, value] : found.value()) {
      const Shape* sequence = std::get_if<Shape>(&value);
      globals.push_back({name, sequence != nullptr ? *sequence : Shape{std::get<int64_t>(value)}, sequence != nullptr});
    }
    use(shrink(globals, full, budgets.target, estimator_in(runner_->worker(), analysis_.setup)));
    if (!analysis_.shrunk_to.empty()) {
      other_sizes_.emplace(placement_, Task(task_, task_.source(), analysis_.setup.entry_point), options_, analysis_,
                           std::move(globals), full);
    }
    if ((depth_ == Depth::OneCall ? budgets.leave_alone : budgets.most).excess(analysis_.cost) <= 1)
      return std::nullopt;
    return Finding{
        Reason::TaskTooLarge,
        fmt::format("even with its globals shrunk the task needs {:.3g} GFLOP and {:.0f} MiB, beyond this device",
                    analysis_.cost.work / 1e9, analysis_.footprint / kMiB)};
  }

  MaybeFinding load() override {
    if (!workers_are_usable()) start_workers();
    // The library behind a product may use several streams.
    if (!task_.device_use().uses_streams && !analysis_.cost.has_products) runner_->expect_one_stream();
    if (const std::optional<Failure> failure = runner_->connect()) CallStatus{failure}.throw_failure();
    const bool is_first_load = !allow_negative_;
    if (auto finding = build(allow_negative_.value_or(true))) return finding;
    if (!is_first_load || std::ranges::none_of(analysis_.weights, &Weight::perturbed) || is_in_domain()) {
      return std::nullopt;
    }
    allow_negative_ = false;
    return workers_are_usable() ? build(false) : load();
  }

  MaybeFinding build(bool allow_negative) {
    allow_negative_ = allow_negative;
    const SharedGpuLock lock(placement_);
    const auto built = call(kBuild, {analysis_.setup, own_trial(seed_), allow_negative, in_place_activations()});
    if (built.failure) return task_failure(*built.failure);
    analysis_.weights = built.value().described;
    analysis_.weight_bytes = built.value().weight_bytes;
    return std::nullopt;
  }

  // A weight that starts at zero may have to stay positive, as under a root.
  bool is_in_domain() {
    const CallResult<TrialSummary> summary = summarise(own_trial(seed_));
    const SharedGpuLock lock(placement_);
    release();
    return !summary.failure && std::ranges::none_of(summary.value().outputs, &OutputSummary::not_finite);
  }

  std::optional<Shrunk> sizes_;
  std::optional<OtherSizes> other_sizes_;
  std::optional<bool> allow_negative_;  // in the last build
};

}  // namespace

std::shared_ptr<Reference> make_module_reference(const Placement& placement, const Task& task,
                                                 const JudgeOptions& options, Depth depth) {
  return std::make_shared<ModuleReference>(placement, task, options, depth, std::nullopt);
}

OtherSizes::OtherSizes(const Placement& placement, Task task, JudgeOptions options, const TaskAnalysis& shrunk,
                       std::vector<Size> globals, Cost full)
    : placement_(placement),
      task_(std::move(task)),
      options_(std::move(options)),
      setup_(shrunk.setup),
      shrunk_{shrunk.workload.sizes, shrunk.cost},
      globals_(std::move(globals)),
      full_(std::move(full)) {}

const std::optional<Shrunk>& OtherSizes::aligned() {
  std::call_once(aligned_once_, [&] {
    Worker worker = placement_.device().spawn();
    aligned_ = realign(globals_, shrunk_, budgets_for(placement_).leave_alone, estimator_in(worker, setup_));
  });
  return aligned_;
}

const std::vector<Lengthened>& OtherSizes::lengthened(bool needs_alignment) {
  std::vector<Lengthened>& found = lengthened_.at(needs_alignment ? 1 : 0);
  std::call_once(lengthened_once_.at(needs_alignment ? 1 : 0), [&] {
    Worker worker = placement_.device().spawn();
    const Estimator estimate = estimator_in(worker, setup_);
    const Budgets budgets = budgets_for(placement_);
    const Shrunk& base = needs_alignment ? aligned().value() : shrunk_;
    found = lengthen(globals_, full_, base, budgets.target, budgets.brief, estimate);
    if (!needs_alignment) return;
    const auto align = [&](Shrunk& sizes) {
      sizes = realign(globals_, sizes, budgets.leave_alone, estimate).value_or(sizes);
    };
    for (Lengthened& longer : found) {
      align(longer.sizes);
      if (longer.control) align(*longer.control);
    }
  });
  return found;
}

std::shared_ptr<Reference> OtherSizes::reference_at(const Shrunk& sizes, Depth depth) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Reference>& reference = references_[{Workload{sizes.changed}.describe(), depth}];
  if (!reference || !reference->alive()) {
    reference = std::make_shared<ModuleReference>(placement_, task_, options_, depth, sizes);
  }
  return reference;
}

}  // namespace kettlecorn
