#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "util/fields.hpp"

namespace kettlecorn {

using Shape = std::vector<int64_t>;

double element_count(const Shape& shape);
std::string shape_text(const Shape& shape);

enum class OperatorKind {
  Allocates,   // makes a tensor without reading any values
  Overwrites,  // fills or copies into its first argument
  Moves,       // copies, casts, concatenates, pads or repeats
  Rearranges,  // does no arithmetic, but more than strict rules leave to PyTorch
  Computes,
  Multiplies,  // a matrix product or a convolution, which may use TF32
};

// Takes an ATen name without its overload. Whatever is not listed computes.
OperatorKind kind_of_operator(std::string_view name);
std::vector<std::string> product_operators();
// The activations that write to their argument, as with `inplace=True`.
std::vector<std::string> in_place_activations();

struct OperatorCall {
  std::string name;
  std::vector<Shape> shapes;  // of its tensor arguments
  std::vector<Shape> results;
  bool transposed = false;  // a convolution
  KC_FIELDS(name, shapes, results, transposed)

  // Floating-point operations for a product, the elements touched for other work, and 0 for moving data.
  double work() const;
  // The part of it that is a product. A bias is not.
  double product_work() const;
  double largest_result() const;
};

}  // namespace kettlecorn
