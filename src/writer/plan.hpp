// Groups a graph's operations into kernels. Every fusion saves a launch and a trip through memory and none repeats a
// product or a reduction, so each kernel takes as much as its family allows.
#pragma once

#include <vector>

#include "writer/domain.hpp"
#include "writer/style.hpp"

namespace kettlecorn::writer {

struct Plan {
  enum class Place {
    Unused,
    Fused,   // inside the kernel of a later operation
    Kernel,  // the result of a kernel
    Python,  // left to PyTorch, as strict rules allow
  };
  std::vector<Place> places;         // of each operation
  std::map<size_t, Domain> kernels;  // by the operation that gives the result
};

// Throws Unwritable if some operation fits no family.
Plan make_plan(const Graph& graph, bool has_backward, const Style& style);

}  // namespace kettlecorn::writer
