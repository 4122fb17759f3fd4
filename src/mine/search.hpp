// A best-first search for a plan that runs. It is bounded by effort and never by time, so its result is repeatable.
#pragma once

#include <map>
#include <optional>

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
    int origin;  // the cost of the first plan that it descends from
    std::shared_ptr<const Plan> first;
    std::shared_ptr<const Trial> parent;  // the trial that suggested it
    bool high_limit = false;
  };

  std::optional<Attempt> explore(double effort);
  Attempt undo_needless_changes(Attempt attempt, const Plan& first);
  Attempt shrink(Attempt attempt);
  void expand(int cost, const Entry& entry, const Trial& trial);
  void note_failure(const Attempt& attempt);

  Planner& planner_;
  Probe& probe_;
  // By cost; among equals, the repairs of the latest trial first, in the order proposed.
  std::map<std::tuple<int, int, std::size_t>, Entry> queue_;
  std::vector<std::pair<Plan, bool>> tried_;
  std::optional<Attempt> furthest_;
  std::optional<Attempt> identity_attempt_;
};

}  // namespace kettlecorn::mine
