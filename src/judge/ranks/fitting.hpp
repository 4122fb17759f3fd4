#pragma once

#include <functional>

#include "judge/ranks/reference_ranks.hpp"
#include "judge/reasons.hpp"

namespace kettlecorn {

// A multi-rank task at a size that suits its placement.
struct Fit {
  Objection objection;
  int64_t cap = 0;        // on the sizes in the code that makes its inputs; 0 if it is not shrunk
  double work = 0;        // of the busiest rank's products
  bool is_light = false;  // it can afford a call in a wider type
  double case_bytes = 0;  // of one rank's inputs and outputs
  double footprint = 0;   // of one rank of the reference and one of a candidate
  bool takes_shape = false;
  bool ranks_are_alike = false;  // its own inputs are the same on every rank
};

// Loads the task on every rank, and calls it once. It is given the `cap`, `limits` and `products` of the worker's
// `build`.
using Survey = std::function<ReferenceRanks::Replies(const Json& arguments)>;

// Lowers the cap until a call is within the placement's budget. The last survey is of the size that it returns.
Fit fit_to_seating(const Survey& survey, const Seating& seating, bool may_shrink);

}  // namespace kettlecorn
