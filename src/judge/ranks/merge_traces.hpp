#pragma once

#include "judge/trace.hpp"

namespace kettlecorn {

// One trace of all the ranks, to which the rules apply as they do to one process's. A rank's events keep their order,
// and a channel is read after the other ranks have written to it.
Trace merge_traces(std::vector<Trace> ranks);

}  // namespace kettlecorn
