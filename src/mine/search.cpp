#include "mine/search.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "mine/repairs.hpp"
#include "mine/side_search.hpp"
#include "util/clock.hpp"

namespace kettlecorn::mine {
namespace {

using Stage = Trial::Stage;

constexpr std::size_t kFirstInputs = 8;
constexpr int kCostOfNoProgress = 4;
constexpr int kCostOfHighLimit = 4;
constexpr int kShrinkRounds = 8;
constexpr int kIdleTrialsPerCost = 3;
constexpr int kMostRepeats = 40;
constexpr double kLongestSearch = 3;  // times the effort that is asked for
constexpr std::size_t kMostSideSearches = 4;
constexpr std::size_t kDeepestGuess = 9;
// A search tries a few hundred plans at most, and each failure can suggest hundreds more. The costliest are dropped.
constexpr std::size_t kQueuedPlans = 256;

// A function or module that the source does not define cannot be guessed without changing what the class computes.
bool has_plain_globals(const Plan& plan) {
  bool is_plain = true;
  if (const Value* globals = plan.model.find(kGlobalsKey)) {
    visit(*globals, [&](const Value& value) {
      is_plain = is_plain && !value.is(Value::Sort::Symbol) && !value.is(Value::Sort::Tensor) &&
                 (!value.is(Value::Sort::Call) || value.is_open_object());
    });
  }
  return is_plain;
}

// Of the list of these values.
std::size_t depth_of(const Values& values) {
  std::size_t deepest = 0;
  for (const Value& value : values) deepest = std::max(deepest, depth_of(value.items));
  return deepest + 1;
}

// Code that follows a link in a loop would have each repair nest one more object in the last.
std::size_t depth_of(const Plan& plan) {
  return std::max(depth_of(plan.model.items), plan.inputs ? depth_of(*plan.inputs) : 0);
}

}  // namespace

Search::Search(Planner& planner, Probe& probe, const Proposals& first_plans) : planner_(planner), probe_(probe) {
  for (const Proposal& first : first_plans)
    start_branch(first.cost, std::make_shared<const Plan>(first.plan), {first.plan});
}

void Search::start_branch(int cost, std::shared_ptr<const Plan> first, Entry entry) {
  branches_.push_back({cost, std::move(first)});
  branches_.back().queue[{cost, 0, 0}] = std::move(entry);
}

Search::Branch* Search::next_branch() {
  const auto price = [](const Branch& branch) {
    if (branch.queue.empty()) return std::pair(std::numeric_limits<int>::max(), 0);
    const auto [cost, age, place] = branch.queue.begin()->first;
    return std::pair(cost + (branch.idle_trials / kIdleTrialsPerCost), age);
  };
  const auto best = std::ranges::min_element(branches_, {}, price);
  return best == branches_.end() || best->queue.empty() ? nullptr : &*best;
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

Proposals Search::repairs(Branch& branch, int cost, const Entry& entry, const Trial& trial,
                          const Diagnosis& diagnosis) {
  const Trial* before = entry.failure();
  Proposals proposals;
  if (diagnosis.symptom == Symptom::TooLarge) {
    proposals = smaller_plans(planner_, entry.plan, trial);
    // There is little to gain from shrinking a plan that grew because a smaller one failed, or that has not got further
    // by shrinking.
    const bool may_shrink = before == nullptr || (before->type == "TooLarge" && trial.got_further_than(*before));
    const int delay = !proposals.empty() && may_shrink ? kCostOfHighLimit : 0;
    if (!entry.high_limit)
      branch.queue[{cost + delay, -static_cast<int>(tried_.size()), 0}] = {entry.plan, entry.parent, true};
  } else if (before == nullptr || !is_same_failure(trial, *before)) {
    if (diagnosis.symptom != Symptom::Unavailable) repair_values(planner_, entry.plan, trial, diagnosis, proposals);
    if (trial.stage != Stage::Build && diagnosis.symptom != Symptom::Unavailable && !trial.is_width_fixed)
      repair_inputs(planner_, entry.plan, trial, diagnosis, proposals);
    repair_arguments(planner_, entry.plan, trial, diagnosis, proposals);
  }
  std::erase_if(proposals, [deepest = std::max(depth_of(entry.plan), kDeepestGuess)](const Proposal& proposal) {
    return !has_plain_globals(proposal.plan) || depth_of(proposal.plan) > deepest;
  });
  return proposals;
}

// The cost from which a trial's repairs count: the branch's own again if it got further than any before it there.
int Search::cost_after(Branch& branch, int cost, const Entry& entry, const Trial& trial, Symptom symptom) {
  const Trial* before = entry.failure();
  const bool is_new = experience_.is_new(trial);
  const bool fell_back = before != nullptr && before->got_further_than(trial);
  const bool grew_in_vain = fell_back && trial.type == "TooLarge" && before->type != "TooLarge" &&
                            diagnose(*before).symptom != Symptom::TooSmall;
  if (!branch.furthest || trial.got_further_than(branch.furthest->trial) ||
      (is_new && !branch.furthest->trial.got_further_than(trial))) {
    branch.idle_trials = 0;
    branch.furthest = std::make_shared<const Attempt>(Attempt{entry.plan, trial});
    return std::min(cost, branch.origin);
  }
  if (before != nullptr && came_closer(trial, *before)) return std::max(cost - 2, branch.origin);
  const bool is_asked_for = (symptom == Symptom::TooLarge && !grew_in_vain) || symptom == Symptom::MissingField ||
                            symptom == Symptom::UnexpectedArgument;
  branch.idle_trials += is_asked_for && is_new ? 0 : 1;
  if (before == nullptr || is_asked_for || trial.got_further_than(*before)) return cost;
  return cost + ((fell_back ? 2 : 1) * kCostOfNoProgress);
}

// Queues the plans that a trial suggests.
void Search::expand(Branch& branch, int cost, const Entry& entry, const Trial& trial) {
  const auto parent = std::make_shared<const Attempt>(Attempt{entry.plan, trial});
  if (entry.failure() != nullptr) experience_.note(*entry.failure(), entry.parent->plan, entry.plan, trial);
  cost -= entry.delay;
  Proposals proposals;
  if (trial.stage == Stage::Built) {
    if (furthest_ && furthest_->trial.stage > Stage::Built && furthest_->trial.places > 0)
      proposals.push_back(
          {0, {entry.plan.model, carried_over(*furthest_->plan.inputs, furthest_->trial.layers, trial.layers)}});
    for (Values& inputs : planner_.inputs(entry.plan, trial).guesses(kFirstInputs))
      proposals.push_back({2 * static_cast<int>(proposals.size()), {entry.plan.model, std::move(inputs)}});
    if (!branch.furthest || trial.got_further_than(branch.furthest->trial)) {
      for (Proposal& guess : proposals)
        start_branch(branch.origin + guess.cost, branch.first, {std::move(guess.plan), parent});
      branch.furthest = parent;
      branch.idle_trials = kIdleTrialsPerCost * kCostOfNoProgress;
      return;
    }
    ++branch.idle_trials;
  } else if (trial.stage != Stage::Load && !trial.end) {
    const Diagnosis diagnosis = diagnose(trial);
    cost = cost_after(branch, cost, entry, trial, diagnosis.symptom);
    proposals = repairs(branch, cost, entry, trial, diagnosis);
  }
  for (std::size_t index = 0; index < proposals.size(); ++index) {
    auto& [model, inputs] = proposals[index].plan;
    branch.queue[{cost + proposals[index].cost, -static_cast<int>(tried_.size()), index + 1}] = {
        .plan = {.inputs = std::move(inputs)},
        .parent = parent,
        .high_limit = entry.high_limit,
        .model = Difference(parent->plan.model, std::move(model))};
  }
  while (branch.queue.size() > kQueuedPlans) branch.queue.erase(std::prev(branch.queue.end()));
}

// Moves a branch's next plan back, if changes like it have been of no use since it was queued.
bool Search::postpone(Branch& branch) {
  const Entry& next = branch.queue.begin()->second;
  const int delay = next.failure() == nullptr ? 0 : experience_.delay(*next.failure(), next.parent->plan, next.plan);
  if (delay <= next.delay) return false;
  auto moved = branch.queue.extract(branch.queue.begin());
  std::get<0>(moved.key()) += delay - std::exchange(moved.mapped().delay, delay);
  branch.queue.insert(std::move(moved));
  return true;
}

std::optional<Attempt> Search::explore(double effort) {
  const double start = probe_.effort();
  double limit = start + effort;
  while (!furthest_ || (probe_.effort() < limit && !probe_.exhausted() && repeats_ < kMostRepeats)) {
    Branch* branch = next_branch();
    if (branch == nullptr) break;
    if (Entry& head = branch->queue.begin()->second; head.model)
      head.plan.model = std::exchange(head.model, std::nullopt).value().applied_to(head.parent->plan.model);
    if (postpone(*branch)) continue;
    auto next = branch->queue.extract(branch->queue.begin());
    Entry& entry = next.mapped();
    if (!demands_.meet(entry.plan)) continue;
    std::pair key(entry.plan, entry.high_limit);
    if (std::ranges::find(tried_, key) != tried_.end()) continue;
    tried_.push_back(std::move(key));
    const Attempt attempt = search_sides({entry.plan, probe_.run(entry.plan, entry.high_limit)}, entry);
    demands_.note(attempt.plan, attempt.trial);
    if (attempt.trial.stage == Stage::Done) return undo_needless_changes(attempt, *branch->first);
    const Stopwatch watch;
    expand(*branch, std::get<0>(next.key()), entry, attempt.trial);
    probe_.charge(watch.seconds());
    if (attempt.trial.stage == Stage::Built) continue;
    repeats_ = furthest_ && is_same_failure(attempt.trial, furthest_->trial) ? repeats_ + 1 : 0;
    // A search that is getting further is worth going on with.
    if (furthest_ && attempt.trial.type != "TooLarge" && attempt.trial.got_further_than(furthest_->trial))
      limit = std::clamp(probe_.effort() + (0.8 * effort), limit, std::max(start + (kLongestSearch * effort), limit));
    note_failure(attempt);
  }
  return std::nullopt;
}

// If other sides take a failed attempt further, that attempt and its plan take its place.
Attempt Search::search_sides(Attempt attempt, Entry& entry) {
  std::pair key(attempt.plan.model, attempt.trial.lines);
  if (attempt.trial.stage != Stage::Call || (furthest_ && furthest_->trial.got_further_than(attempt.trial)) ||
      sides_searched_.size() == kMostSideSearches || std::ranges::count(sides_searched_, key) > 0)
    return attempt;
  std::optional<SideSearch> sides =
      SideSearch::start(planner_.inputs(attempt.plan, attempt.trial), attempt.plan, attempt.trial);
  if (!sides) return attempt;
  sides_searched_.push_back(std::move(key));
  while (const std::optional<Plan> plan = sides->next()) {
    const Trial trial = probe_.run(*plan, true);
    if (trial.type != "TooLarge" && trial.got_further_than(attempt.trial)) {
      attempt = {*plan, trial};
      entry.plan = *plan;
      entry.high_limit = true;
    }
    if (trial.stage != Stage::Call || trial.end || !sides->note(trial)) break;
  }
  return attempt;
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

// Repairs can leave an image of a pixel or two, on which a wrong kernel would pass.
Attempt Search::widen(Attempt attempt) {
  constexpr std::int64_t kLeastSide = 4;
  const InputGuesser guesser = planner_.inputs(attempt.plan, attempt.trial);
  Plan plan = attempt.plan;
  for (Value* input : tensors_in(plan.inputs.value())) {
    const std::vector<std::size_t> axes = guesser.free_axes(*input);
    if (axes.size() != 2 || input->shape[axes[0]] >= kLeastSide || input->shape[axes[1]] >= kLeastSide) continue;
    for (const std::size_t axis : axes) input->shape[axis] *= 12;
  }
  if (plan == attempt.plan) return attempt;
  Trial trial = probe_.run(plan, false);
  const bool is_better = trial.stage == Stage::Done && over_budget(trial.cost) <= over_budget(attempt.trial.cost);
  return is_better ? Attempt{std::move(plan), std::move(trial)} : attempt;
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
  return found ? std::optional(shrink(widen(std::move(*found)))) : std::nullopt;
}

std::optional<Attempt> Search::run(double effort) {
  const double limit = probe_.effort() + effort;
  while (std::optional<Attempt> found = run_unchecked(limit - probe_.effort())) {
    Attempt& attempt = *found;
    if (Plan tidy = without_unread_fields(attempt.plan, *attempt.trial.slice); tidy != attempt.plan) {
      Trial trial = probe_.run(tidy, true);
      // A dictionary's keys may be read without being named.
      const bool is_same = trial.cost.weights == attempt.trial.cost.weights && trial.steps == attempt.trial.steps;
      if (trial.stage == Stage::Done && is_same) attempt = {std::move(tidy), std::move(trial)};
    }
    attempt.trial = probe_.check(attempt.plan, attempt.trial);
    if (attempt.trial.stage == Stage::Done) return attempt;
    expand(branches_.emplace_back(Branch{0, std::make_shared<const Plan>(attempt.plan)}), 0, {attempt.plan},
           attempt.trial);
    note_failure(attempt);
  }
  return std::nullopt;
}

}  // namespace kettlecorn::mine
