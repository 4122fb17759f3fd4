#pragma once

#include <vector>

#include "executor/ir/module.hpp"

namespace kettlecorn::executor {

// What may be stored through one pointer argument.
struct Flow {
  int target = 0;
  std::vector<int> sources;  // arguments whose loaded values reach the stored value, its mask or its address
  bool computes = false;     // something other than casts and moves lies between a load and the stored value
  int narrowest = 0;         // the fewest bits of a float type on that path; 0 if it has none
};

// An operation that the analysis does not know counts as arithmetic on all its operands. If it takes pointers, it
// counts as loading from and storing to each.
std::vector<Flow> analyse_flow(const Module& module);

}  // namespace kettlecorn::executor
