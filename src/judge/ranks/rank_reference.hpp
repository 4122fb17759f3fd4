#pragma once

#include "judge/reference.hpp"

namespace kettlecorn {

// The reference of a task that is a function for each rank. Its cost is measured in a real call, since meta tensors
// cannot follow sizes that ranks exchange, and it is shrunk by a cap on the integers in the code that makes its inputs.
std::shared_ptr<Reference> make_rank_reference(const Placement& placement, const Task& task,
                                               const JudgeOptions& options, Depth depth);

}  // namespace kettlecorn
