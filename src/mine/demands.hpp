// What trials have shown that the first layers demand of the inputs, so that no plan is tried which must fail there.
#pragma once

#include <vector>

#include "mine/plan.hpp"

namespace kettlecorn::mine {

class Demands {
 public:
  void note(const Plan& plan, const Trial& trial);
  // Gives the plan's inputs the widths that are demanded of them. False if one has a rank that its layer refuses.
  bool meet(Plan& plan) const;

 private:
  struct Demand {
    Value model;
    Values others;  // the inputs that are not tensors, which may choose another layer
    std::size_t input;
    Layer layer;
  };

  std::vector<Demand> demands_;
};

// Inputs that got some way through one model, with the widths of another model of the same class.
Values carried_over(Values inputs, const std::vector<Layer>& from, const std::vector<Layer>& to);

}  // namespace kettlecorn::mine
