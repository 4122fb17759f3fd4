// The plans to try after a trial: changes that its error suggests, and then changes that are merely possible.
#pragma once

#include "mine/diagnosis.hpp"
#include "mine/subject.hpp"

namespace kettlecorn::mine {

void repair_arguments(Subject& subject, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis,
                      Proposals& out);
// For a trial that got as far as `forward`.
void repair_inputs(Subject& subject, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis, Proposals& out);
// Cheaper versions of a plan, those that do most about its excess first.
Proposals smaller_plans(Subject& subject, const Plan& plan, const Trial& trial);

// How far a cost is beyond what the CPU executor verifies in about a second; 0 if it is within that.
double excess(const Cost& cost);

// Follows a change of an argument in the inputs' axes of that size. A width is never the batch or a square's side.
void replace_size(Values& inputs, Role role, std::int64_t from, std::int64_t to);

}  // namespace kettlecorn::mine
