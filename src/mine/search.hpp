// A best-first search for a plan that runs. It is bounded by effort and never by time, so its result is repeatable.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "mine/demands.hpp"
#include "mine/diagnosis.hpp"
#include "mine/difference.hpp"
#include "mine/experience.hpp"
#include "mine/planner.hpp"
#include "mine/probe.hpp"

namespace kettlecorn::mine {

struct Attempt {
  Plan plan;
  Trial trial;
};

class Search {
 public:
  Search(Planner& planner, Probe& probe, const Proposals& first_plans);

  // Resumes the search for about this much more effort. A plan that runs is shrunk, and its task's text is run too.
  std::optional<Attempt> run(double effort);
  // The same without the check, for a plan that will not become a task.
  std::optional<Attempt> run_unchecked(double effort);
  // The first plan that ran but returned its inputs unchanged.
  const std::optional<Attempt>& identity_attempt() const { return identity_attempt_; }
  // The failure that got furthest. Only after a run.
  const Attempt& furthest() const { return furthest_.value(); }

 private:
  struct Entry {
    Plan plan;
    std::shared_ptr<const Attempt> parent;  // that suggested it
    bool high_limit = false;
    int delay = 0;                    // the part of its cost that comes from experience
    std::optional<Difference> model;  // from the parent's, in the place of the plan's own until it heads its queue

    // The trial that it is meant to repair, or null.
    const Trial* failure() const {
      return parent && parent->trial.stage != Trial::Stage::Built ? &parent->trial : nullptr;
    }
  };
  // The plans that descend from one first guess. A branch that stops getting further gives way to the others.
  struct Branch {
    int origin;  // the cost of that guess
    std::shared_ptr<const Plan> first;
    // By cost; among equals, the repairs of the latest trial first, in the order proposed.
    std::map<std::tuple<int, int, std::size_t>, Entry> queue;
    std::shared_ptr<const Attempt> furthest;
    int idle_trials = 0;
  };

  void start_branch(int cost, std::shared_ptr<const Plan> first, Entry entry);
  Branch* next_branch();
  std::optional<Attempt> explore(double effort);
  Attempt search_sides(Attempt attempt, Entry& entry);
  Attempt undo_needless_changes(Attempt attempt, const Plan& first);
  Attempt widen(Attempt attempt);
  Attempt shrink(Attempt attempt);
  void expand(Branch& branch, int cost, const Entry& entry, const Trial& trial);
  Proposals repairs(Branch& branch, int cost, const Entry& entry, const Trial& trial, const Diagnosis& diagnosis);
  int cost_after(Branch& branch, int cost, const Entry& entry, const Trial& trial, Symptom symptom);
  bool postpone(Branch& branch);
  void note_failure(const Attempt& attempt);

  Planner& planner_;
  Probe& probe_;
  Experience experience_;
  Demands demands_;
  std::vector<std::pair<Value, std::vector<int>>> sides_searched_;  // for these models and failing lines
  std::deque<Branch> branches_;
  int repeats_ = 0;  // failures in a row at the same place as the furthest
  std::vector<std::pair<Plan, bool>> tried_;
  std::optional<Attempt> furthest_;
  std::optional<Attempt> identity_attempt_;
};

}  // namespace kettlecorn::mine
