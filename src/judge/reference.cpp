#include "judge/reference.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/hash.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

constexpr double kMiB = 1 << 20;
constexpr double kLeastSeconds = 300;  // a short --timeout is meant for candidates

struct Budgets {
  Budget leave_alone;  // within it, a task keeps its size
  Budget target;       // what a larger one is shrunk to
  Budget most;         // what is run if it will shrink no further
  Budget brief;        // what is run for a few trials, to have one size at full length
  Budget float64;      // within it, the reference's own error is measured
};

Budgets budgets_for(const Site& site) {
  const double memory = site.capacity();
  if (site.gpu()) return {{2e14, memory}, {2e13, memory / 2}, {1e15, memory}, {2e14, memory}, {2e12, memory / 8}};
  return {{4e9, 512 * kMiB}, {4e8, 64 * kMiB}, {4e11, memory}, {8e9, std::min(1536 * kMiB, memory)}, {1e9, 256 * kMiB}};
}

bool has_special_values(const Json& outline) {
  return std::ranges::any_of(outline.at("summaries"), [](const Json& summary) { return summary.at("special") > 0; });
}

}  // namespace

Reference::Reference(Site& site, Task task, const JudgeOptions& options, Depth depth, std::optional<Shrunk> sizes)
    : site_(site),
      task_(std::move(task)),
      options_(options),
      depth_(depth),
      seed_(hash64(task_.source(), options.seed)),
      given_sizes_(std::move(sizes)) {
  study_.entry_point = task_.entry_point();
}

Json Reference::setup() const {
  return {{"source", task_.source()},
          {"entry_point", study_.entry_point},
          {"device", site_.device()},
          {"precision", kPrecisions.of(options_.precision)},
          {"train", options_.mode == Mode::Train},
          {"seed", hash64("weights", seed_) >> 33},
          {"overrides", knobs_to_json(study_.shrunk)}};
}

Reply Reference::call_worker(const std::string& method, const Json& arguments) {
  const std::lock_guard lock(mutex_);
  Reply reply = worker_.value().call("judge." + method, arguments, std::max(options_.timeout_seconds, kLeastSeconds));
  alive_ = worker_->alive();
  return reply;
}

Reply Reference::call(std::string_view method, const Json& arguments) {
  return call_worker("reference." + std::string(method), arguments);
}

Reply Reference::call_in_turn(std::string_view method, const Json& arguments) {
  const SharedTurn turn(site_.turn);
  return call(method, arguments);
}

const Study& Reference::study() {
  std::call_once(studied_, [&] {
    layers_ = worker_.emplace(site_.spawn()).sandbox_layers();
    study_.objection = fit_to_site();
    if (!study_.objection) study_.objection = prepare();
    if (study_.objection) {
      worker_.reset();
      alive_ = true;  // the objection stands without a worker
    }
    shelf_life_.begin(study_.objection);
  });
  return study_;
}

Estimator Reference::estimator_in(Worker& worker) const {
  return [this, &worker](const std::vector<Knob>& changed) -> std::optional<Cost> {
    Json changed_setup = setup();
    changed_setup["overrides"] = knobs_to_json(changed);
    const Reply reply = worker.call("judge.cost.estimate", {{"setup", changed_setup}}, kLeastSeconds);
    if (reply.failure && !worker.alive()) reply.value();  // throws: a dead worker says nothing of the sizes
    return reply.failure ? std::nullopt : std::optional(Cost::from_json(reply.value()));
  };
}

// These two estimate in a worker of their own, since that loads the task again.
const std::optional<Shrunk>& Reference::realigned() {
  std::call_once(realigned_once_, [&] {
    Worker worker = site_.spawn();
    realigned_ = realign(knobs_, {study_.shrunk, study_.cost}, budgets_for(site_).leave_alone, estimator_in(worker));
  });
  return realigned_;
}

const std::vector<Lengthened>& Reference::lengthened() {
  std::call_once(lengthened_once_, [&] {
    Worker worker = site_.spawn();
    const Budgets budgets = budgets_for(site_);
    lengthened_ =
        lengthen(knobs_, full_cost_, {study_.shrunk, study_.cost}, budgets.target, budgets.brief, estimator_in(worker));
    if (!given_sizes_) return;
    // These sizes were given for a candidate that needs alignment, so it needs it at full length too.
    const auto align = [&](Shrunk& sizes) {
      sizes = realign(knobs_, sizes, budgets.leave_alone, estimator_in(worker)).value_or(sizes);
    };
    for (Lengthened& longer : lengthened_) {
      align(longer.sizes);
      if (longer.control) align(*longer.control);
    }
  });
  return lengthened_;
}

std::shared_ptr<Reference> Reference::at(const Shrunk& sizes, Depth depth) {
  const std::lock_guard lock(resized_mutex_);
  std::shared_ptr<Reference>& other = resized_[{describe_knobs(sizes.changed), depth}];
  if (!other || !other->alive()) {
    other = std::make_shared<Reference>(site_, task_, options_, depth, sizes);
    other->study_.entry_point = study_.entry_point;
    other->knobs_ = knobs_;
    other->full_cost_ = full_cost_;
  }
  return other;
}

Objection Reference::fit_to_site() {
  if (given_sizes_) {
    study_.shrunk = given_sizes_->changed;
    study_.cost = given_sizes_->cost;
    return std::nullopt;
  }
  const Reply full = call_worker("cost.estimate", {{"setup", setup()}});
  if (full.failure) return task_failure(*full.failure);
  study_.entry_point = full.value().at("entry_point");
  full_cost_ = study_.cost = Cost::from_json(full.value());
  const Budgets budgets = budgets_for(site_);
  if (!options_.shrink || budgets.leave_alone.excess(study_.cost) <= 1) return std::nullopt;

  const Reply knobs = call_worker("cost.knobs", {{"setup", setup()}});
  if (knobs.failure) return task_failure(*knobs.failure);
  knobs_ = knobs_from_json(knobs.value());
  Shrunk shrunk = shrink(knobs_, study_.cost, budgets.target, estimator_in(worker_.value()));
  study_.shrunk = std::move(shrunk.changed);
  study_.cost = shrunk.cost;
  if ((depth_ == Depth::OneCall ? budgets.leave_alone : budgets.most).excess(study_.cost) <= 1) return std::nullopt;
  return Finding{
      Reason::TaskTooLarge,
      fmt::format("even with its globals shrunk the task needs {:.3g} GFLOP and {:.0f} MiB, beyond this device",
                  study_.cost.work / 1e9, study_.cost.footprint() / kMiB)};
}

Objection Reference::build(bool signed_weights) {
  const Json trial = own_trial(seed_).to_json();
  const Reply built = call_in_turn(
      "build",
      {{"setup", setup()}, {"trial", trial}, {"signed", signed_weights}, {"activations", in_place_activations()}});
  if (built.failure) return task_failure(*built.failure);
  study_.weights = weights_from_json(built.value().at("weights"));
  study_.weight_bytes = built.value().at("weight_bytes");
  if (!signed_weights || std::ranges::none_of(study_.weights, &Weight::perturbed)) return std::nullopt;

  // A weight that starts at zero may have to stay positive, as under a root.
  const Reply outline = call_in_turn("outline", {{"trial", trial}});
  call_in_turn("release", {});
  return outline.failure || has_special_values(outline.value()) ? build(false) : std::nullopt;
}

Objection Reference::prepare() {
  const Site::Reservation reservation(site_, study_.cost.footprint());
  TrialSettings settings{.seed = seed_,
                         .tolerance = options_.tolerance,
                         .has_products = study_.cost.has_products || !study_.cost.complete,
                         .float64_fits = budgets_for(site_).float64.excess(study_.cost) <= 1,
                         .depth = depth_};
  while (true) {
    site_.prepare_streams(worker_.value(), task_.source(), study_.cost.has_products);
    if (site_.gpu()) call_worker("gpu.connect", {}).value();
    if (auto objection = build(true)) return objection;
    study_.plan =
        plan_trials([&](auto method, const Json& arguments) { return call_in_turn(method, arguments); }, settings);
    if (study_.plan.fatal.empty()) break;
    settings.fatal.insert(study_.plan.fatal);
    worker_.emplace(site_.spawn());
  }
  if (study_.plan.objection || depth_ == Depth::OneCall) return study_.plan.objection;
  if (depth_ == Depth::Brief) {
    call_in_turn("release", {});
    return std::nullopt;
  }

  // The widest inputs are the likeliest to make every step of the reference matter.
  const auto width = [](const Trial& trial) { return trial.kind == "spread" ? trial.size : 0; };
  const Reply trace = call_in_turn("trace", {{"trial", std::ranges::max(study_.plan.trials, {}, width).to_json()}});
  if (trace.failure) return task_failure(*trace.failure);
  if (!trace.value().is_null()) study_.workload = ReferenceWork::of(Trace::from_json(trace.value()));
  call_in_turn("release", {});
  return std::nullopt;
}

}  // namespace kettlecorn
