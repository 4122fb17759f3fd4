// Closes in on the size of image, volume or sequence that a model's layers fit, by bisection.
#pragma once

#include <optional>

#include "mine/diagnosis.hpp"
#include "mine/inputs.hpp"

namespace kettlecorn::mine {

class SideSearch {
 public:
  // If the failure may be one that other sides would mend.
  static std::optional<SideSearch> start(const InputGuesser& guesser, const Plan& plan, const Trial& trial);

  // The plan to try next, if there is still a side that may fit.
  std::optional<Plan> next();
  // Takes the trial of that plan. False if it got past the failure, or shows that sides are not to blame.
  bool note(const Trial& trial);

 private:
  // A side at which the failure had `met` where it wanted another size; 0 if that is not known.
  struct Bound {
    double side = 0;
    double met = 0;
  };

  SideSearch(Plan plan, Trial trial, std::vector<std::vector<std::size_t>> axes);
  double estimate() const;

  Plan plan_;
  Trial failure_;
  std::vector<std::vector<std::size_t>> axes_;  // that change, for each tensor
  std::size_t side_count_ = 0;
  double first_side_ = 0;
  double side_ = 0;
  double wanted_ = 0;
  Bound low_;
  Bound high_;
  int tries_ = 0;
  std::size_t aspect_ = 0;
};

}  // namespace kettlecorn::mine
