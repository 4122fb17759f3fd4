#pragma once

#include "judge/comparison.hpp"
#include "judge/reference.hpp"

namespace kettlecorn {

// Holds one output in the shared buffer to the tolerance that the reference's workload states. On other inputs than
// the workload's own, the absolute bounds grow with the output.
MaybeFinding compare_as_stated(Reference& reference, int buffer, const Trial& trial, const OutputNode& node,
                               size_t output, bool passed_ours);

}  // namespace kettlecorn
