// Turns a change of a failed plan's input tensors into the plans to try.
#pragma once

#include "mine/repairs.hpp"

namespace kettlecorn::mine {

class InputChanges {
 public:
  InputChanges(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis, Proposals& out);

 protected:
  static constexpr std::int64_t kLargestBatch = 24;

  bool reaches_failure(std::size_t index) const { return index < 32 && ((failing_inputs_ >> index) & 1U) != 0; }
  void add(int cost, Values inputs);
  // Makes a change to all inputs, and to those that the failing call depends on: each alone, and all after the first.
  void propose(int cost, const std::function<void(Value& tensor)>& change);

  Planner& planner_;
  const Plan& plan_;
  const Values& inputs_;
  const Trial& trial_;
  const std::vector<Layer>& layers_;
  const std::string& operation_;
  InputGuesser guesser_;
  const Diagnosis& diagnosis_;
  Proposals& out_;

 private:
  bool is_unusual(const Value& input) const;
  Value model_for(const Values& inputs) const;

  std::uint32_t failing_inputs_ = 0;
};

}  // namespace kettlecorn::mine
