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
// and sizes stay large, and keep their factors of two, for as long as they can: kernels are written with the full
// shapes in mind.
Shrunk shrink(const std::vector<Knob>& knobs, const Cost& full, const Budget& target, const Estimator& estimate);

// Makes the shrunk sizes multiples of the powers of two that the full ones are, as far as `budget` allows. Nothing if
// none changes.
std::optional<Shrunk> realign(const std::vector<Knob>& knobs, const Shrunk& shrunk, const Budget& budget,
                              const Estimator& estimate);

// Sizes at which some that were shrunk are at full length, or as near to it as fits.
struct Lengthened {
  Shrunk sizes;
  // Other sizes had to become smaller than they were shrunk to, and that alone may upset a kernel.
  bool needs_control = false;
  std::optional<Shrunk> control;  // with only those smaller sizes
};

// Enough of them that each shrunk size is long in one. The others are shrunk towards `target`, and none exceeds `most`.
std::vector<Lengthened> lengthen(const std::vector<Knob>& knobs, const Cost& full, const Shrunk& shrunk,
                                 const Budget& target, const Budget& most, const Estimator& estimate);

}  // namespace kettlecorn
