#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "judge/operators.hpp"
#include "spec/workload.hpp"

namespace kettlecorn {

// What a call of a task's reference did on meta tensors.
struct Estimate {
  std::string entry_point;
  bool complete = false;
  std::vector<OperatorCall> operators;
  std::vector<Shape> input_shapes;
  double input_bytes = 0;
  double output_bytes = 0;
  double weight_bytes = 0;
  double saved_bytes = 0;  // for the backward pass
  KC_FIELDS(entry_point, complete, operators, input_shapes, input_bytes, output_bytes, weight_bytes, saved_bytes)
};

// What one call of a task's reference takes.
struct Cost {
  bool complete = false;  // the call could be followed to its end without real values
  bool has_products = false;
  double work = 0;
  double products = 0;  // the part of `work` that they are
  double input_bytes = 0;
  double output_bytes = 0;
  double weight_bytes = 0;
  double saved_bytes = 0;
  double largest_bytes = 0;  // of an intermediate tensor
  Shape first_input;

  static Cost of(const Estimate& estimate);
  // The memory that the reference and one candidate need together.
  double footprint() const;
};

struct Budget {
  double work = 0;
  double bytes = 0;  // of the footprint

  // How many times over the budget a cost is; at most 1 if it fits.
  double excess(const Cost& cost) const;
};

inline constexpr Budget kSmallTask = {4e8, 64 << 20};  // about the most that a mined one costs

struct Budgets {
  Budget leave_alone;  // within it, a task keeps its size
  Budget target;       // what a larger one is shrunk to
  Budget most;         // what is run if it will shrink no further
  Budget brief;        // what is run for a few trials, to have one size at full length
  Budget float64;      // within it, the reference's own error is measured

  static Budgets for_gpu(double memory);
  // See JudgeOptions::shrinks_further.
  static Budgets for_cpu(double memory, bool further);
};

struct Shrunk {
  std::vector<Size> changed;
  Cost cost;
};

// Gives the cost with the given globals replaced, or nothing if the task then fails.
using Estimator = std::function<std::optional<Cost>(const std::vector<Size>& changed)>;

// Halves sizes until the task fits `target`, or nothing more can go. The batch goes first and the weights' sizes last,
// and sizes stay large, and keep their factors of two, for as long as they can: kernels are written with the full
// shapes in mind.
//
// `start` are smaller sizes that are known to suit the task. If it runs with those, only the others are shrunk, until
// it costs about `usual` or less.
Shrunk shrink(const std::vector<Size>& globals, const Cost& full, const Budget& target, const Estimator& estimate,
              const std::vector<Size>& start = {}, const Budget& usual = kSmallTask);

// Makes the shrunk sizes multiples of the powers of two that the full ones are, as far as `budget` allows. Nothing if
// none changes.
std::optional<Shrunk> realign(const std::vector<Size>& globals, const Shrunk& shrunk, const Budget& budget,
                              const Estimator& estimate);

// Sizes at which some that were shrunk are at full length, or as near to it as fits.
struct Lengthened {
  Shrunk sizes;
  // Other sizes had to become smaller than they were shrunk to, and that alone may break a kernel.
  bool needs_control = false;
  std::optional<Shrunk> control;  // with only those smaller sizes
};

// Enough of them that each shrunk size is long in one. The others are shrunk towards `target`, and none exceeds `most`.
// A size that is as long in `tried`, the globals of another workload, is left out.
std::vector<Lengthened> lengthen(const std::vector<Size>& globals, const Cost& full, const Shrunk& shrunk,
                                 const Budget& target, const Budget& most, const Estimator& estimate,
                                 const std::vector<Size>& tried = {});

}  // namespace kettlecorn
