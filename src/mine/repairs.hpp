// The plans to try after a trial: changes that its error suggests, and then other guesses.
#pragma once

#include "mine/diagnosis.hpp"
#include "mine/planner.hpp"

namespace kettlecorn::mine {

// The value that these indices of items lead to.
template <class Tree>
Tree& at(Tree& root, const std::vector<std::size_t>& path) {
  Tree* value = &root;
  for (const std::size_t index : path) value = &value->items[index];
  return *value;
}

void repair_arguments(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis,
                      Proposals& out);
// For a trial that got as far as `forward`.
void repair_inputs(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis, Proposals& out);
void repair_tensors(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis, Proposals& out);
// Changes of the arguments and inputs that the failing line shows to be of the wrong kind or value.
void repair_values(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis, Proposals& out);
// One of Seen::options.
Value option_value(const std::string& text);
// Whether what a line read may be this value.
bool shows(const Seen& seen, const Value& value);
// Cheaper versions of a plan, the likeliest to meet the budget first.
Proposals smaller_plans(Planner& planner, const Plan& plan, const Trial& trial);

// How far a cost is beyond what the CPU executor verifies in about a second; 0 if it is within that.
double over_budget(const Cost& cost);

// Whether no tensor is empty or too large to try.
bool has_valid_sizes(const Values& inputs);

// After an argument changes size, changes the inputs' axes of that size too: never the batch, nor for a width the
// sides of a square image.
void replace_size(Values& inputs, Role role, std::int64_t from, std::int64_t to);

}  // namespace kettlecorn::mine
