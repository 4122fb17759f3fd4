#include "judge/module_reference.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "judge/defined_workloads.hpp"
#include "judge/estimate.hpp"

namespace kettlecorn {
namespace {

constexpr double kMiB = 1 << 20;
constexpr std::string_view kNoGradient = "no output has a gradient, so only the forward pass was judged";

struct Built {
  std::vector<Weight> described;
  double weight_bytes = 0;
  bool has_gradients = false;
  KC_FIELDS(described, weight_bytes, has_gradients)
};
KC_CALL(kListWorkloads, "judge.cost.list_workloads",
        std::vector<std::vector<std::pair<std::string, Json>>>(WorkerSetup setup));
// `allow_negative` says whether a weight that starts at zero may be perturbed to below it, and `amplifies` whether
// small weights are scaled up.
KC_CALL(kBuild, "judge.reference.build",
        Built(WorkerSetup setup, Trial trial, bool allow_negative, bool amplifies,
              std::vector<std::string> activations));

Budgets budgets_for(const Placement& placement, const JudgeOptions& options) {
  const double memory = placement.device().capacity();
  return placement.on_gpu() ? Budgets::for_gpu(memory) : Budgets::for_cpu(memory, options.shrinks_further);
}

Estimator estimator_in(Worker& worker, const WorkerSetup& setup) {
  return [&](const std::vector<Size>& changed) -> std::optional<Cost> {
    const CallResult<Estimate> reply = estimate_cost(worker, with_sizes(setup, changed), kLeastReferenceSeconds);
    if (reply.failure && !worker.alive()) reply.throw_failure();  // that says nothing about the sizes
    return reply.failure ? std::nullopt : std::optional(Cost::of(reply.value()));
  };
}

class ModuleReference : public Reference {
 public:
  // The task is shrunk as far as the device needs.
  ModuleReference(const Placement& placement, const Task& task, const JudgeOptions& options, Depth depth)
      : Reference(placement, task, options, depth) {
    if (task.definition() == nullptr || task.definition()->workloads.empty()) return;
    analysis_.setup.defined = order_workloads(task).front();
    analysis_.replaced = axes_of(analysis_.setup.defined->workload);
  }

  ModuleReference(const Reference& retired, const Task& task, const JudgeOptions& options, Depth depth)
      : ModuleReference(retired.placement(), task, options, depth) {
    share_workers_of(retired);
  }

  // The workload that `setup` is for, at these sizes.
  ModuleReference(const Placement& placement, const Task& task, const JudgeOptions& options, Depth depth, Shrunk sizes,
                  const WorkerSetup& setup, const Cost& full, bool amplifies)
      : Reference(placement, task, options, depth), amplifies_(amplifies), sizes_(std::move(sizes)) {
    analysis_.setup = setup;
    analysis_.full_cost = full;
  }

  // Another workload of a task whose first has been analysed.
  ModuleReference(const ModuleReference& written, int number, std::map<std::string, Json> replaced,
                  std::optional<DefinedCall> defined = std::nullopt)
      : Reference(written.placement_, written.task_, written.options_, std::min(written.depth_, Depth::Sizes)),
        first_(&written),
        amplifies_(written.amplifies_) {
    analysis_.setup.defined = std::move(defined);
    analysis_.setup.entry_point = first_->analysis_.setup.entry_point;
    analysis_.setup.workload = number;
    analysis_.setup.overrides_as_written = first_->analysis_.setup.overrides;
    analysis_.replaced = std::move(replaced);
    share_workers_of(written);
  }

  OtherSizes* other_sizes() override { return other_sizes_ && !analysis_.problem ? &*other_sizes_ : nullptr; }

 private:
  MaybeFinding fit(TrialSettings& settings) override {
    const std::optional<DefinedCall>& defined = analysis_.setup.defined;
    if (task_.definition() != nullptr && !defined) return Finding{Reason::MissingData, "it has no workloads"};
    if (auto finding = defined ? check_data(task_, defined->workload) : std::nullopt) return finding;
    if (sizes_) use(*sizes_);
    if (auto finding = sizes_ ? std::nullopt : choose_sizes()) return finding;
    const std::string& name = analysis_.setup.entry_point;
    analysis_.entry_point = task_.is_function() ? EntryPoint{{name}, "function", name}
                                                : EntryPoint{{name + "New", "ModelNew"}, "class", "forward"};
    settings.has_products = analysis_.cost.has_products || !analysis_.cost.complete;
    settings.float64_fits = budgets_for(placement_, options_).float64.excess(analysis_.cost) <= 1;
    // A GPU may lack the memory for it beside a candidate, and a missing gradient is right only if it is all noise.
    settings.may_defer_noise = !placement_.on_gpu() && !options_.backward;
    if (first_ != nullptr) {
      settings.skipped = first_->analysis_.plan.settings.skipped;
      settings.may_allow_tf32 = first_->analysis_.plan.settings.may_allow_tf32;
    }
    return std::nullopt;
  }

  MaybeFinding finish() override {
    if (!analysis_.setup.defined) return std::nullopt;
    analysis_.work.narrowest = std::min(analysis_.work.narrowest, narrowest_float(analysis_.setup.defined->signature));
    if (!analysis_.plan.is_random) return std::nullopt;
    return Finding{Reason::RandomReference,
                   "its reference draws random numbers, and the judge compares values, not their distribution"};
  }

  MaybeFinding find_workloads() override {
    if (sizes_ || depth_ == Depth::Sizes) return std::nullopt;
    if (task_.definition() != nullptr) {
      const std::vector<DefinedCall> calls = order_workloads(task_);
      for (const DefinedCall& other : std::span(calls).subspan(1)) {
        workloads_.push_back(std::make_unique<ModuleReference>(*this, static_cast<int>(workloads_.size()),
                                                               axes_of(other.workload), other));
      }
    }
    if (!task_.outline().has_workloads || task_.definition() != nullptr) return std::nullopt;
    const auto listed = call(kListWorkloads, {analysis_.setup});
    if (listed.failure) return task_failure(*listed.failure);
    for (const auto& replaced : listed.value()) {
      workloads_.push_back(std::make_unique<ModuleReference>(*this, static_cast<int>(workloads_.size()),
                                                             std::map(replaced.begin(), replaced.end())));
    }
    return std::nullopt;
  }

  std::vector<Size> tried_at_full_length() const {
    if (first_ != nullptr && analysis_.setup.defined) {
      std::vector<Size> longest = analysis_.globals;
      for (Size& size : longest) size.values = {first_->longest_before(*this, size.name)};
      return longest;
    }
    if (first_ != nullptr) return first_->analysis_.globals;
    return depth_ == Depth::Sizes ? analysis_.globals : std::vector<Size>();
  }

  // The most that an axis of the definition is, in the workloads that are judged before `later`.
  int64_t longest_before(const ModuleReference& later, const std::string& axis) const {
    int64_t longest = analysis_.replaced.at(axis);
    for (const auto& workload : workloads_) {
      if (workload.get() == &later) break;
      const TaskAnalysis& earlier = workload->analysis();
      if (!earlier.problem) longest = std::max<int64_t>(longest, earlier.replaced.at(axis));
    }
    return longest;
  }

  // Another workload starts from the sizes to which the task as written was shrunk, where it has the same.
  Shrunk shrunk(const Cost& full, const Budget& target) {
    const Estimator estimate = estimator_in(runner_->worker(), analysis_.setup);
    if (first_ == nullptr) return shrink(analysis_.globals, full, target, estimate, task_.small_sizes());
    std::vector<Size> start = first_->analysis_.workload.sizes;
    std::erase_if(start, [&](const Size& size) { return analysis_.replaced.contains(size.name); });
    return shrink(analysis_.globals, full, target, estimate, start,
                  {first_->analysis_.cost.work, first_->analysis_.cost.footprint()});
  }

  void use(const Shrunk& sizes) {
    analysis_.setup = with_sizes(analysis_.setup, sizes.changed);
    analysis_.workload = {sizes.changed};
    analysis_.shrunk_to = analysis_.workload.describe();
    analysis_.cost = sizes.cost;
    analysis_.footprint = sizes.cost.footprint();
  }

  MaybeFinding choose_sizes() {
    Worker& worker = runner_->worker();
    const double seconds = std::max(options_.timeout_seconds, kLeastReferenceSeconds);
    const auto estimate = estimate_cost(worker, with_sizes(analysis_.setup, {}), seconds);
    if (estimate.failure) return task_failure(*estimate.failure);
    analysis_.setup.entry_point = estimate.value().entry_point;
    const Cost full = Cost::of(estimate.value());
    use({.cost = full});
    analysis_.full_cost = full;
    const Budgets budgets = budgets_for(placement_, options_);
    if (!options_.shrink || budgets.leave_alone.excess(full) <= 1) return std::nullopt;

    const auto found = analysis_.setup.defined
                           ? CallResult(shrinkable_axes(analysis_.setup.defined->workload))
                           : size_globals(worker, analysis_.setup, task_.keeps_arguments(), seconds);
    if (found.failure) return task_failure(*found.failure);
    analysis_.globals = found.value();
    use(shrunk(full, budgets.target));
    if (!analysis_.shrunk_to.empty()) {
      other_sizes_.emplace(placement_, task_, options_, analysis_, full, tried_at_full_length());
      if (amplifies_) other_sizes_->amplify();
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
    if (const auto& defined = analysis_.setup.defined) {
      if (auto finding = send_data(task_, defined->workload, runner_->worker())) return finding;
    }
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
    const auto built =
        call(kBuild, {analysis_.setup, own_trial(seed_), allow_negative, amplifies_, in_place_activations()});
    if (built.failure) return task_failure(*built.failure);
    analysis_.weights = built.value().described;
    analysis_.weight_bytes = built.value().weight_bytes;
    if (options_.backward && !built.value().has_gradients && std::ranges::count(analysis_.notes, kNoGradient) == 0) {
      analysis_.notes.emplace_back(kNoGradient);
    }
    return std::nullopt;
  }

  // Small weights lose the inputs' signal within a few layers, and leave the biases.
  bool make_output_vary() override {
    const auto is_matrix = [](const Weight& weight) { return weight.kind == "parameter" && weight.shape.size() > 1; };
    if (std::ranges::none_of(analysis_.weights, is_matrix)) return false;
    amplifies_ = true;
    if (other_sizes_) other_sizes_->amplify();
    if (load() || !is_in_domain()) return false;
    analysis_.notes.emplace_back("its output hardly changes, so its small weights were scaled up");
    return true;
  }

  // A weight that starts at zero may have to stay positive, as under a root.
  bool is_in_domain() {
    const CallResult<TrialSummary> summary = summarise(own_trial(seed_));
    const SharedGpuLock lock(placement_);
    release();
    return !summary.failure && std::ranges::none_of(summary.value().outputs, &OutputSummary::not_finite);
  }

  const ModuleReference* first_ = nullptr;  // of the task as it is written, if this is another workload
  bool amplifies_ = false;
  std::optional<Shrunk> sizes_;
  std::optional<OtherSizes> other_sizes_;
  std::optional<bool> allow_negative_;  // in the last build
};

}  // namespace

std::shared_ptr<Reference> make_module_reference(const Placement& placement, const Task& task,
                                                 const JudgeOptions& options, Depth depth) {
  return std::make_shared<ModuleReference>(placement, task, options, depth);
}

std::shared_ptr<Reference> make_successor(const Reference& retired, const Task& task, const JudgeOptions& options,
                                          Depth depth) {
  return std::make_shared<ModuleReference>(retired, task, options, depth);
}

OtherSizes::OtherSizes(const Placement& placement, Task task, JudgeOptions options, const TaskAnalysis& shrunk,
                       Cost full, std::vector<Size> tried)
    : placement_(placement),
      task_(std::move(task)),
      options_(std::move(options)),
      setup_(shrunk.setup),
      shrunk_{shrunk.workload.sizes, shrunk.cost},
      globals_(shrunk.globals),
      full_(std::move(full)),
      tried_(std::move(tried)) {}

const std::optional<Shrunk>& OtherSizes::aligned() {
  std::call_once(aligned_once_, [&] {
    Worker worker = placement_.device().spawn();
    aligned_ = realign(globals_, shrunk_, budgets_for(placement_, options_).leave_alone, estimator_in(worker, setup_));
  });
  return aligned_;
}

const std::vector<Lengthened>& OtherSizes::lengthened(bool needs_alignment) {
  std::vector<Lengthened>& found = lengthened_.at(needs_alignment ? 1 : 0);
  std::call_once(lengthened_once_.at(needs_alignment ? 1 : 0), [&] {
    Worker worker = placement_.device().spawn();
    const Estimator estimate = estimator_in(worker, setup_);
    const Budgets budgets = budgets_for(placement_, options_);
    const Shrunk& base = needs_alignment ? aligned().value() : shrunk_;
    // An enlarged task has many sizes, and fewer, larger runs cost less than the search for small ones.
    const Budget& target = task_.small_sizes().empty() ? budgets.target : budgets.brief;
    found = lengthen(globals_, full_, base, target, budgets.brief, estimate, tried_);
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
    reference = std::make_shared<ModuleReference>(placement_, task_, options_, depth, sizes, setup_, full_, amplifies_);
  }
  return reference;
}

}  // namespace kettlecorn
