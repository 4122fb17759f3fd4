#pragma once

#include <map>
#include <mutex>

#include "synth/checker.hpp"

namespace kettlecorn::synth {

// Tells from a trace whether a task uses an operator. No row says how it looks in a trace: that is learnt by tracing
// its examples, so it works for users' rows too. Thread-safe.
class OperatorMatcher {
 public:
  explicit OperatorMatcher(Checker& checker) : checker_(&checker) {}

  // The rows that the outputs do not depend on as often as they are wanted.
  std::vector<const Row*> missing(const std::vector<OperatorUse>& wanted, const GraphOperators& found);

 private:
  // Each is the set of ATen operators in one way of writing the row.
  using Signatures = std::set<NameSet>;
  Signatures signatures_of(const Row& row);

  Checker* checker_;
  std::mutex mutex_;
  std::map<const Row*, Signatures> known_;
};

}  // namespace kettlecorn::synth
