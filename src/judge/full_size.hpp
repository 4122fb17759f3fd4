#pragma once

#include <string>
#include <vector>

#include "judge/reasons.hpp"
#include "judge/trace.hpp"

namespace kettlecorn {

// What a candidate for a shrunk task does at the task's full size, as far as a call on meta tensors shows.
struct FullSize {
  Objection fault;
  Objection mixed;   // it breaks the mixed rules there
  Objection strict;  // set whenever `mixed` is
  std::string note;  // what could not be checked
};

// From the call's launches and operators, beside the traces at the smaller size.
FullSize assess_full_size(const Json& call, const std::vector<Trace>& traces);
// From the way that the call failed.
FullSize assess_full_size(const Finding& failure);

}  // namespace kettlecorn
