#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "worker/worker.hpp"

namespace kettlecorn {

// Hashes of what a task's outputs are computed from. None depends on names, on sizes above one, on dead code or on the
// order of independent statements. All are zero for a task that could not be traced.
struct GraphHashes {
  uint64_t detailed = 0;   // with views, types, constants, dimensions, strides and kernel sizes
  uint64_t outline = 0;    // only which operator feeds which
  uint64_t operators = 0;  // only which operators occur
  KC_FIELDS(detailed, outline, operators)
};

// The ATen operators that the outputs are computed from, and how often each occurs. A convolution's name has its rank
// and says whether it is transposed; a grouped or dilated one also counts as "grouped" or "dilated".
struct GraphOperators {
  std::map<std::string, int> computing;
  std::map<std::string, int> others;  // views, copies and casts
  KC_FIELDS(computing, others)
};

struct GraphTensor {
  bool is_input = false;
  std::vector<int64_t> shape;
};

struct TaskGraph {
  GraphHashes hashes;
  GraphOperators operators;
  std::vector<GraphTensor> tensors;  // all that were made, the inputs first
  std::vector<size_t> outputs;       // among `tensors`
};

// Traces a task on meta tensors, in a worker of a pool that has the module "graph".
CallResult<TaskGraph> trace_graph(Worker& worker, const std::string& source, const std::string& entry_point,
                                  double timeout_seconds);

}  // namespace kettlecorn
