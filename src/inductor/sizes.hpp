// The input sizes that a pair leaves variable: which to try, and the code that reads and checks them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "util/fields.hpp"

namespace kettlecorn::inductor {

// From the most general to the least.
enum class Generality {
  AnySize,   // every size of an input that the model does not fix
  AnyBatch,  // the first of each input
  Fixed,
};

Generality less_general(Generality generality);

// Tracing takes every variable size for at least 2, so a pair that admits a batch of 1 must be judged with one.
enum class LeastBatch { One, Two };

using Shape = std::vector<std::int64_t>;

// The reply of kettlecorn.worker.lower.variable_sizes, or empty for a fixed pair. Formulas are Python expressions in
// the free symbols, each of which is by itself the size of some input's axis.
struct VariableSizes {
  std::map<std::string, std::string> definitions;  // a formula for every symbol; a free one's is its name
  std::vector<std::string> conditions;             // the kernels are right where all of these hold
  std::vector<std::vector<std::string>> shapes;    // of each input
  std::vector<Shape> second_shapes;                // allowed ones, in which every free symbol has another value
  std::vector<Shape> single_shapes;                // the task's with a batch of 1, if the conditions admit that
  Shape other_batches;                             // some other allowed values of the first input's first size
  KC_FIELDS(definitions, conditions, shapes, second_shapes, single_shapes, other_batches)

  std::vector<std::string> free_symbols() const;
  // Whether the batch is free: a pair may well have other variable sizes, and take only one or two numbers of rows.
  bool has_variable_batch() const { return other_batches.size() >= 2; }
  bool appear_in(std::string_view code) const;  // whether it names a free symbol
};

// For each axis, the other sizes to try in order of preference, or none if it stays fixed. Inductor writes special code
// for sizes of 0 and 1, so those never vary.
std::vector<Shape> sizes_to_try(const Shape& shape, Generality generality);

// The task with inputs of these shapes. Only a worker can run it.
std::string resized_task(std::string_view source, const std::vector<Shape>& shapes);

// The formula with other text for some of its names.
std::string substitute(std::string_view formula, const std::map<std::string, std::string>& names);

}  // namespace kettlecorn::inductor
