#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/allowance.hpp"
#include "judge/reasons.hpp"

namespace kettlecorn {

// One container or leaf of what a call returned.
struct OutputNode {
  std::string path;  // such as "output[0]"
  std::string kind;  // such as "a tuple of 2"
  std::optional<Shape> shape;
  std::string dtype;
  std::string device;
  bool is_subclass = false;  // of a tensor, which is not read
  bool is_input = false;     // that the call must write to
  bool is_gradient = false;
  bool is_missing = false;  // a gradient that autograd did not give, which counts as zeros
  KC_FIELDS(path, kind, shape, dtype, device, is_subclass, is_input, is_gradient, is_missing)

  bool is_float() const;
};

std::vector<OutputNode> tensors_among(const std::vector<OutputNode>& nodes);
// Such as "output[3, 7]", from a row-major index.
std::string element_name(const OutputNode& node, int64_t index);

MaybeFinding compare_structure(const std::vector<OutputNode>& got, const std::vector<OutputNode>& want);

// `inputs` names the trial. A wrong gradient has the reason Gradient.
MaybeFinding compare_values(const OutputNode& node, const Distance& distance, const Allowance& allowance,
                            std::string_view inputs);

}  // namespace kettlecorn
