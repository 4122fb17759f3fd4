#include "mine/miner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "mine/diagnosis.hpp"
#include "mine/entry_points.hpp"
#include "mine/repairs.hpp"
#include "mine/search.hpp"
#include "mine/separation.hpp"

namespace kettlecorn {
namespace mine {

struct OuterPlan {
  Plan plan;
  bool runs;  // if not, it may still call its submodules before it fails
  Absences absent;
};

// Caches the plan of each outer model, since every class inside it would repeat the same search.
class OuterPlans {
 public:
  std::optional<OuterPlan> find(const ClassInfo& outer) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(plans_, [](const auto& entry) { return entry.second.first.expired(); });
    const auto found = plans_.find(&outer);
    return found == plans_.end() ? std::nullopt : std::optional(found->second.second);
  }

  void remember(const std::shared_ptr<const Catalog>& catalog, const ClassInfo& outer, const OuterPlan& plan) {
    const std::scoped_lock lock(mutex_);
    plans_[&outer] = {catalog, plan};
  }

 private:
  std::mutex mutex_;
  std::map<const ClassInfo*, std::pair<std::weak_ptr<const Catalog>, OuterPlan>> plans_;
};

namespace {

// Limits on each search, in the units of Probe::effort().
constexpr double kQuickEffort = 15;
constexpr double kOuterEffort = 40;
constexpr double kObservedEffort = 20;
constexpr double kFullEffort = 160;
constexpr double kEqualEffort = 100;
constexpr std::size_t kOuterModelsTried = 3;

std::optional<Drop> reason_to_drop(const ClassInfo& info, const Signature& forward) {
  if (info.methods("forward").empty() && !may_inherit_forward(info)) {
    return Drop{DropReason::NoForward, "the class has no forward method"};
  }
  for (const Parameter& parameter : forward) {
    if (parameter.required() && parameter.passing == Parameter::Passing::KeywordOnly) {
      return Drop{
          DropReason::NoInputs,
          fmt::format("forward takes `{}` only by keyword, and a task passes its inputs by position", parameter.name)};
    }
  }
  return std::nullopt;
}

bool may_be_the_methods_fault(const Outcome<Mined>& outcome) {
  const auto* drop = std::get_if<Drop>(&outcome);
  return drop != nullptr && (drop->reason == DropReason::NoInputs || drop->reason == DropReason::BadOutput);
}

// Layers with weights check their input's size. A plan without any, or with a guessed module, may run with wrong
// shapes.
bool is_likely_right(const Attempt& attempt) {
  bool has_guessed_module = false;
  for (const Value& argument : attempt.plan.model.items)
    has_guessed_module = has_guessed_module || argument.is(Value::Sort::Call);
  return attempt.trial.cost.flops > 0 && attempt.trial.cost.weights > 0 && !has_guessed_module;
}

double effort_of(const Cost& cost) {
  constexpr double kWritingAnElement = 100;
  constexpr double kCompilingAnOperator = 1e7;
  return cost.flops + (kWritingAnElement * cost.elements) + (kCompilingAnOperator * cost.operations);
}

class Job {
 public:
  Job(ProbeWorkers& workers, Parser& parser, OuterPlans& outer_plans, const Slice& slice, double timeout_seconds)
      : workers_(workers),
        parser_(parser),
        outer_plans_(outer_plans),
        catalog_(slice.catalog()),
        info_(slice.info()),
        planner_(*catalog_, info_, parser),
        probe_(workers, catalog_->repository(), info_, timeout_seconds) {}

  Outcome<Mined> run() {
    if (const std::optional<Drop> drop = reason_to_drop(info_, planner_.forward())) return *drop;
    Search search(planner_, probe_, planner_.first_plans());
    std::optional<Attempt> found = search.run(kQuickEffort);
    const Trial* failure = found ? nullptr : &search.furthest().trial;
    const bool is_unfixable =
        failure != nullptr && failure->line.unset.empty() &&
        (failure->stage == Trial::Stage::Load || diagnose(*failure).symptom == Symptom::Unavailable);
    if (!is_unfixable && (!found || planner_.forward().size() > 1 || !is_likely_right(*found))) {
      if (std::optional<Attempt> observed = from_outer_models(!found)) found = std::move(observed);
    }
    if (!found) found = search.run(is_unfixable || search.identity_attempt() ? kQuickEffort : kFullEffort);
    if (!found) found = search.identity_attempt();
    if (!found && !is_unfixable && search.furthest().trial.stage >= Trial::Stage::Call)
      found = from_equal_sizes(search.furthest().plan);
    if (!found) {
      Drop drop = drop_for(search.furthest().trial, search.furthest().plan);
      drop.accident = search.furthest().trial.accident;
      return drop;
    }
    const TaskText text = task_text(found->plan, *found->trial.slice);
    return Mined{
        {{info_.name()}, text.source, info_.name()}, effort_of(found->trial.cost), planner_.real_sizes(text.sizes)};
  }

 private:
  // Runs a model that contains the class, in a worker of its own, so that its hang or crash costs only time.
  std::vector<Example> observe_in(const ClassInfo& outer, bool is_last_resort) {
    Probe probe(workers_, catalog_->repository(), outer, probe_.seconds_left() / 3);
    std::optional<OuterPlan> plan = outer_plans_.find(outer);
    if (!plan) {
      Planner planner(*catalog_, outer, parser_);
      if (reason_to_drop(outer, planner.forward())) return {};
      Search search(planner, probe, planner.first_plans());
      const std::optional<Attempt> found = search.run_unchecked(kOuterEffort);
      plan = {found ? found->plan : search.furthest().plan, found.has_value(), probe.absences()};
      if (!probe.exhausted()) outer_plans_.remember(catalog_, outer, *plan);
    }
    std::vector<Example> examples;
    if (plan->runs || is_last_resort) examples = probe.trace(plan->plan, plan->absent, info_.definition);
    probe_.charge(probe.seconds_used());
    return examples;
  }

  std::optional<Attempt> from_outer_models(bool is_last_resort) {
    std::vector<const ClassInfo*> outer_models = catalog_->outer_models(info_);
    outer_models.resize(std::min(outer_models.size(), kOuterModelsTried));
    for (const ClassInfo* outer : outer_models) {
      if (probe_.exhausted()) break;
      Proposals plans;
      for (const Example& example : observe_in(*outer, is_last_resort)) {
        const SizePolicy policy = example.inputs.items.empty() ? SizePolicy::Small : SizePolicy::Literal;
        plans.push_back({static_cast<int>(plans.size()), planner_.plan_from(example, policy)});
      }
      if (plans.empty()) continue;
      if (std::optional<Attempt> found = Search(planner_, probe_, plans).run(kObservedEffort)) return found;
    }
    return std::nullopt;
  }

  // Where no two sizes differ, none can be mistaken for another, and the search has only ranks and dtypes to find.
  std::optional<Attempt> from_equal_sizes(const Plan& furthest) {
    Planner planner(*catalog_, info_, parser_, SizePolicy::Equal);
    const Proposals plans = {{0, {planner.plan_from({furthest.model}, SizePolicy::Equal).model, std::nullopt}},
                             {2, planner.plan_from({}, SizePolicy::Equal)},
                             {4, {furthest.model, std::nullopt}}};
    std::optional<Attempt> found = Search(planner, probe_, plans).run_unchecked(kEqualEffort);
    if (found) found = with_sizes_apart(std::move(*found), probe_);
    return found ? Search(planner_, probe_, {{0, found->plan}}).run(kQuickEffort) : std::nullopt;
  }

  ProbeWorkers& workers_;
  Parser& parser_;
  OuterPlans& outer_plans_;
  std::shared_ptr<const Catalog> catalog_;
  const ClassInfo& info_;
  Planner planner_;
  Probe probe_;
};

}  // namespace
}  // namespace mine

Miner::Miner(const WorkerSettings& settings, Parser& parser)
    : workers_(std::make_unique<mine::ProbeWorkers>(settings)),
      outer_plans_(std::make_unique<mine::OuterPlans>()),
      parser_(&parser) {
  workers_->pool.start();
}

Miner::~Miner() = default;

Outcome<Mined> Miner::make_task(const Slice& slice, double timeout_seconds) {
  Outcome<Mined> outcome = mine::Job(*workers_, *parser_, *outer_plans_, slice, timeout_seconds).run();
  for (mine::ClassInfo info = slice.info(); info.entry_points.size() > 1 && mine::may_be_the_methods_fault(outcome);) {
    info.entry_points.erase(info.entry_points.begin());
    Outcome<Mined> next =
        mine::Job(*workers_, *parser_, *outer_plans_, Slice(slice.catalog(), info), timeout_seconds).run();
    if (std::holds_alternative<Mined>(next)) return next;
  }
  return outcome;
}

}  // namespace kettlecorn
