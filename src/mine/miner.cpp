#include "mine/miner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "mine/diagnosis.hpp"
#include "mine/repairs.hpp"
#include "mine/search.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace mine {

struct HostPlan {
  Plan plan;
  bool runs;  // a host that fails late has still called the classes inside it
};

// The plan that was found for each host, which all the classes inside it would find again.
class HostPlans {
 public:
  std::optional<HostPlan> find(const ClassInfo& host) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(plans_, [](const auto& entry) { return entry.second.first.expired(); });
    const auto found = plans_.find(&host);
    return found == plans_.end() ? std::nullopt : std::optional(found->second.second);
  }

  void remember(const std::shared_ptr<const Catalog>& catalog, const ClassInfo& host, const HostPlan& plan) {
    const std::scoped_lock lock(mutex_);
    plans_[&host] = {catalog, plan};
  }

 private:
  std::mutex mutex_;
  std::map<const ClassInfo*, std::pair<std::weak_ptr<const Catalog>, HostPlan>> plans_;
};

namespace {

// In units of one small trial.
constexpr double kQuickEffort = 15;
constexpr double kHostEffort = 50;
constexpr double kObservedEffort = 20;
constexpr double kFullEffort = 200;
constexpr std::size_t kHostsTried = 3;

std::optional<Drop> refusal(const ClassInfo& info, const Signature& forward) {
  const auto brings_no_forward = [](const std::string& base) {
    return base.ends_with(".Module") || base.ends_with(".ModuleList") || base.ends_with(".ModuleDict") ||
           base.starts_with("abc.") || base.starts_with("typing.");
  };
  const bool assigns_forward = std::ranges::any_of(info.lineage, [](const Definition& owner) {
    return std::ranges::any_of(owner.node->walk(),
                               [](const Node& node) { return node.stores && node.text() == "forward"; });
  });
  if (info.methods("forward").empty() && !assigns_forward &&
      std::ranges::all_of(info.external_bases, brings_no_forward)) {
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

// One input through layers that check its size leaves little to get wrong. Anything else may run and yet be nonsense.
bool is_convincing(const Attempt& attempt) {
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
  Job(Pool& pool, Parser& parser, HostPlans& host_plans, const Slice& slice, double timeout_seconds)
      : pool_(pool),
        parser_(parser),
        host_plans_(host_plans),
        catalog_(slice.catalog()),
        info_(slice.info()),
        subject_(*catalog_, info_, parser),
        probe_(pool, catalog_->repository(), info_, timeout_seconds) {}

  Outcome<Mined> run() {
    if (const std::optional<Drop> drop = refusal(info_, subject_.forward())) return *drop;
    Search search(subject_, probe_, subject_.first_plans());
    std::optional<Attempt> found = search.run(kQuickEffort);
    const Trial* failure = found ? nullptr : &search.furthest().trial;
    const bool is_hopeless = failure != nullptr && (failure->stage == Trial::Stage::Load ||
                                                    diagnose(*failure).symptom == Symptom::Unavailable);
    if (!is_hopeless && (!found || subject_.forward().size() > 1 || !is_convincing(*found))) {
      if (std::optional<Attempt> observed = from_hosts(!found)) found = std::move(observed);
    }
    if (!found) found = search.run(is_hopeless || search.idle() ? kQuickEffort : kFullEffort);
    if (!found) found = search.idle();
    if (!found) return drop_for(search.furthest().trial, search.furthest().plan);
    return Mined{{{info_.name()}, task_text(found->plan, *found->trial.cut), info_.name()},
                 effort_of(found->trial.cost)};
  }

 private:
  // Runs a model that contains the class, in a worker of its own, so that a host that hangs or crashes costs only time.
  std::vector<Example> observe_in(const ClassInfo& host, bool is_last_resort) {
    Probe probe(pool_, catalog_->repository(), host, probe_.seconds_left() / 3);
    std::optional<HostPlan> plan = host_plans_.find(host);
    if (!plan) {
      Subject subject(*catalog_, host, parser_);
      if (refusal(host, subject.forward())) return {};
      Search search(subject, probe, subject.first_plans());
      const std::optional<Attempt> found = search.run_unchecked(kHostEffort);
      plan = {found ? found->plan : search.furthest().plan, found.has_value()};
      if (!probe.exhausted()) host_plans_.remember(catalog_, host, *plan);
    }
    std::vector<Example> examples;
    if (plan->runs || is_last_resort) examples = probe.trace(plan->plan, info_.definition);
    probe_.charge(probe.seconds_used());
    return examples;
  }

  std::optional<Attempt> from_hosts(bool is_last_resort) {
    std::vector<const ClassInfo*> hosts = catalog_->hosts(info_);
    hosts.resize(std::min(hosts.size(), kHostsTried));
    for (const ClassInfo* host : hosts) {
      if (probe_.exhausted()) break;
      Proposals plans;
      for (const Example& example : observe_in(*host, is_last_resort)) {
        const Style style = example.inputs.items.empty() ? Style::Small : Style::Literal;
        plans.push_back({static_cast<int>(plans.size()), subject_.plan_from(example, style)});
      }
      if (plans.empty()) continue;
      if (std::optional<Attempt> found = Search(subject_, probe_, plans).run(kObservedEffort)) return found;
    }
    return std::nullopt;
  }

  Pool& pool_;
  Parser& parser_;
  HostPlans& host_plans_;
  std::shared_ptr<const Catalog> catalog_;
  const ClassInfo& info_;
  Subject subject_;
  Probe probe_;
};

}  // namespace
}  // namespace mine

Miner::Miner(const WorkerSettings& settings, Parser& parser)
    : pool_(std::make_unique<Pool>(settings, std::vector<std::string>{"probe"})),
      host_plans_(std::make_unique<mine::HostPlans>()),
      parser_(&parser) {}

Miner::~Miner() = default;

Outcome<Mined> Miner::make_task(const Slice& slice, double timeout_seconds) {
  return mine::Job(*pool_, *parser_, *host_plans_, slice, timeout_seconds).run();
}

}  // namespace kettlecorn
