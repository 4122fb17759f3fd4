#include "mine/search.hpp"

#include <algorithm>
#include <iterator>

#include "mine/repairs.hpp"

namespace kettlecorn::mine {
namespace {

using Stage = Trial::Stage;

constexpr std::size_t kFirstInputs = 8;
constexpr int kCostOfNoProgress = 4;
constexpr int kCostOfHighLimit = 4;
constexpr int kShrinkRounds = 8;
// A search tries a few hundred plans at most, and each failure can suggest hundreds more. The costliest are dropped.
constexpr std::size_t kQueuedPlans = 4096;

}  // namespace

Search::Search(Planner& planner, Probe& probe, const Proposals& first_plans) : planner_(planner), probe_(probe) {
  for (const Proposal& first : first_plans) {
    queue_[{first.cost, 0, queue_.size()}] = {first.plan, first.cost, std::make_shared<const Plan>(first.plan)};
  }
}

void Search::note_failure(const Attempt& attempt) {
  if (!identity_attempt_ && diagnose(attempt.trial).symptom == Symptom::ReturnsInputs) identity_attempt_ = attempt;
  // A missing package is the cause to report, rather than the errors of later plans that avoid importing it.
  const bool keeps_cause =
      furthest_ && furthest_->trial.type == "ModuleNotFoundError" && furthest_->trial.stage == attempt.trial.stage;
  if (keeps_cause && !attempt.trial.end) return;
  if (!furthest_ || attempt.trial.end || (!furthest_->trial.end && attempt.trial.got_further_than(furthest_->trial)))
    furthest_ = attempt;
}

// Queues the plans that a trial suggests. If it got further than any before, their cost starts again from its first
// plan's. If it only repeated its parent's error, it suggests nothing.
void Search::expand(int cost, const Entry& entry, const Trial& trial) {
  Proposals proposals;
  if (trial.stage == Stage::Built) {
    for (Values& inputs : planner_.inputs(entry.plan, trial).guesses(kFirstInputs)) {
      proposals.push_back({2 * static_cast<int>(proposals.size()), {entry.plan.model, std::move(inputs)}});
    }
    if (!entry.parent || entry.parent->stage == Stage::Build) cost = entry.origin;
  } else if (trial.stage != Stage::Load && !trial.end) {
    const bool is_first = !entry.parent || entry.parent->stage == Stage::Built;
    const Diagnosis diagnosis = diagnose(trial);
    if (diagnosis.symptom == Symptom::TooLarge) {
      proposals = smaller_plans(planner_, entry.plan, trial);
      if (!entry.high_limit) {
        // A plan that grew because a smaller one failed has little to gain from shrinking.
        const int delay = proposals.empty() || (!is_first && entry.parent->type != "TooLarge") ? 0 : kCostOfHighLimit;
        queue_[{cost + delay, -static_cast<int>(tried_.size()), proposals.size()}] = {entry.plan, entry.origin,
                                                                                      entry.first, entry.parent, true};
      }
    } else {
      const bool is_repeat = !is_first && trial.message == entry.parent->message &&
                             trial.lines == entry.parent->lines && trial.steps <= entry.parent->steps;
      if (is_repeat) return;
      if (trial.stage != Stage::Build && diagnosis.symptom != Symptom::Unavailable)
        repair_inputs(planner_, entry.plan, trial, diagnosis, proposals);
      repair_arguments(planner_, entry.plan, trial, diagnosis, proposals);
    }
    const bool is_asked_for = diagnosis.symptom == Symptom::TooLarge || diagnosis.symptom == Symptom::MissingField ||
                              diagnosis.symptom == Symptom::UnexpectedArgument;
    if (!furthest_ ||
        (trial.got_further_than(furthest_->trial) && (is_first || trial.got_further_than(*entry.parent)))) {
      cost = std::min(cost, entry.origin);
    } else if (!is_first && !is_asked_for) {
      cost += trial.got_further_than(*entry.parent) ? 0 : kCostOfNoProgress;
      cost += entry.parent->got_further_than(trial) ? kCostOfNoProgress : 0;
    }
  }
  const auto parent = std::make_shared<const Trial>(trial);
  for (std::size_t index = 0; index < proposals.size(); ++index) {
    queue_[{cost + proposals[index].cost, -static_cast<int>(tried_.size()), index}] = {
        std::move(proposals[index].plan), entry.origin, entry.first, parent, entry.high_limit};
  }
  while (queue_.size() > kQueuedPlans) queue_.erase(std::prev(queue_.end()));
}

std::optional<Attempt> Search::explore(double effort) {
  const double limit = probe_.effort() + effort;
  while (!queue_.empty() && (!furthest_ || (probe_.effort() < limit && !probe_.exhausted()))) {
    const auto next = queue_.extract(queue_.begin());
    const Entry& entry = next.mapped();
    std::pair key(entry.plan, entry.high_limit);
    if (std::ranges::find(tried_, key) != tried_.end()) continue;
    tried_.push_back(std::move(key));
    const Attempt attempt{entry.plan, probe_.run(entry.plan, entry.high_limit)};
    if (attempt.trial.stage == Stage::Done) return undo_needless_changes(attempt, *entry.first);
    expand(std::get<0>(next.key()), entry, attempt.trial);
    if (attempt.trial.stage != Stage::Built) note_failure(attempt);
  }
  return std::nullopt;
}

// Restores each argument of the first plan whose change turns out to be unnecessary.
Attempt Search::undo_needless_changes(Attempt attempt, const Plan& first) {
  for (const std::string& key : std::vector(attempt.plan.model.keys)) {
    Plan plan = attempt.plan;
    if (key.empty() || over_budget(attempt.trial.cost) > 0) continue;
    if (const Value* original = first.model.find(key)) {
      plan.model.set(key, *original);
    } else {
      plan.model.erase(key);
    }
    if (plan == attempt.plan) continue;
    Trial trial = probe_.run(plan, false);
    if (trial.stage == Stage::Done && over_budget(trial.cost) == 0) attempt = {std::move(plan), std::move(trial)};
  }
  return attempt;
}

Attempt Search::shrink(Attempt attempt) {
  for (int round = 0; round < kShrinkRounds && over_budget(attempt.trial.cost) > 0; ++round) {
    const double before = over_budget(attempt.trial.cost);
    for (Proposal& smaller : smaller_plans(planner_, attempt.plan, attempt.trial)) {
      Trial trial = probe_.run(smaller.plan, true);
      if (trial.stage != Stage::Done || over_budget(trial.cost) >= before) continue;
      attempt = {std::move(smaller.plan), std::move(trial)};
      break;
    }
    if (over_budget(attempt.trial.cost) == before) break;
  }
  return attempt;
}

std::optional<Attempt> Search::run_unchecked(double effort) {
  std::optional<Attempt> found = explore(effort);
  return found ? std::optional(shrink(std::move(*found))) : std::nullopt;
}

std::optional<Attempt> Search::run(double effort) {
  const double limit = probe_.effort() + effort;
  while (std::optional<Attempt> found = run_unchecked(limit - probe_.effort())) {
    Attempt& attempt = *found;
    if (Plan tidy = without_unread_fields(attempt.plan, *attempt.trial.slice); tidy != attempt.plan) {
      Trial trial = probe_.run(tidy, true);
      if (trial.stage == Stage::Done) attempt = {std::move(tidy), std::move(trial)};
    }
    attempt.trial = probe_.check(attempt.plan, attempt.trial);
    if (attempt.trial.stage == Stage::Done) return attempt;
    expand(0, {attempt.plan, 0, std::make_shared<const Plan>(attempt.plan)}, attempt.trial);
    note_failure(attempt);
  }
  return std::nullopt;
}

}  // namespace kettlecorn::mine
