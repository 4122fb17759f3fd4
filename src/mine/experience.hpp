// What a search has learnt: which kinds of change did nothing for which failures.
#pragma once

#include <map>
#include <set>
#include <string>

#include "mine/plan.hpp"

namespace kettlecorn::mine {

class Experience {
 public:
  // How much later to try the change from `before` to `after`, as a repair of this failure.
  int delay(const Trial& failure, const Plan& before, const Plan& after) const;
  void note(const Trial& failure, const Plan& before, const Plan& after, const Trial& result);
  // Whether no earlier call was given a failure with this place and wording.
  bool is_new(const Trial& failure);

 private:
  std::map<std::pair<std::string, std::string>, int> delays_;
  std::set<std::string> failures_;
};

// Whether it failed at the same place, but with sizes that are much nearer to one another.
bool came_closer(const Trial& trial, const Trial& earlier);
// Whether a change left the failure as it was.
bool is_same_failure(const Trial& trial, const Trial& earlier);

}  // namespace kettlecorn::mine
