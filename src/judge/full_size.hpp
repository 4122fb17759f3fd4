#pragma once

#include <string>
#include <vector>

#include "judge/reasons.hpp"
#include "judge/trace.hpp"

namespace kettlecorn {

// What a candidate for a shrunk task does at the task's full size, as far as a call on meta tensors shows.
struct FullSize {
  MaybeFinding fault;
  MaybeFinding mixed;   // it breaks the mixed rules there
  MaybeFinding strict;  // set whenever `mixed` is
  std::string note;     // what could not be checked
};

// The names of what ran in that call.
struct DryRun {
  std::vector<std::string> kernels;
  std::vector<std::string> operators;
  bool depends_on_values = false;  // it read values, for which it got stand-ins, and they may have mattered
  KC_FIELDS(kernels, operators, depends_on_values)
};

// Compares the call with the traces at the smaller size.
FullSize assess_full_size(const DryRun& call, const std::vector<Trace>& traces);
// From the way that the call failed.
FullSize assess_full_size(const Finding& failure);

}  // namespace kettlecorn
