#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "util/fields.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn {

// A global of a task that holds a size, or a list or tuple of them.
struct Size {
  std::string name;
  std::vector<int64_t> values;
  bool is_sequence = false;
  KC_FIELDS(name, values, is_sequence)

  bool operator==(const Size&) const = default;
};

// One choice of sizes for a task: the globals that get other values than in its text.
struct Workload {
  std::vector<Size> sizes;  // none for the task as written
  KC_FIELDS(sizes)

  // "batch_size = 2, input_shape = [64]"
  std::string describe() const;
};

// {"batch_size": 2, "input_shape": [64]}, as the workers' `load_task` takes it.
void to_json(Json& json, const Workload& workload);

}  // namespace kettlecorn
