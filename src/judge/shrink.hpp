#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "judge/operators.hpp"

namespace kettlecorn {

// What one call of a task's reference takes.
struct Cost {
  bool complete = false;  // the call could be followed to its end without real values
  bool has_products = false;
  double work = 0;
  double input_bytes = 0;
  double output_bytes = 0;
  double weight_bytes = 0;
  double largest_bytes = 0;  // of a tensor along the way
  Shape first_input;

  static Cost from_json(const Json& json);
  // The memory that the reference and one candidate need together.
  double footprint() const;
};

struct Budget {
  double work = 0;
  double bytes = 0;  // of the footprint

  // How many times over the budget a cost is; at most 1 if it fits.
  double excess(const Cost& cost) const;
};

// A global of the task that holds sizes.
struct Knob {
  std::string name;
  Shape values;
  bool is_sequence = false;

  bool operator==(const Knob&) const = default;
};

std::vector<Knob> knobs_from_json(const Json& json);
Json knobs_to_json(const std::vector<Knob>& knobs);
// "batch_size = 2, input_shape = [64]"
std::string describe_knobs(const std::vector<Knob>& knobs);

struct Shrunk {
  std::vector<Knob> changed;
  Cost cost;
};

// Gives the cost with the given globals replaced, or nothing if the task then fails.
using Estimator = std::function<std::optional<Cost>(const std::vector<Knob>& changed)>;

// Halves sizes until the task fits `target`, or nothing more can go. The batch goes first and the weights' sizes last,
// and sizes stay large, and even, for as long as they can: kernels are written with the full shapes in mind.
Shrunk shrink(const std::vector<Knob>& knobs, const Cost& full, const Budget& target, const Estimator& estimate);

}  // namespace kettlecorn
