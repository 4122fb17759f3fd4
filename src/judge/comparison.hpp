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
  KC_FIELDS(path, kind, shape, dtype, device, is_subclass, is_input)

  bool is_float() const;
};

std::vector<OutputNode> tensors_among(const std::vector<OutputNode>& nodes);
MaybeFinding compare_structure(const std::vector<OutputNode>& got, const std::vector<OutputNode>& want);

// `inputs` names the trial.
MaybeFinding compare_values(const OutputNode& node, const Distance& distance, const Allowance& allowance,
                            std::string_view inputs);

}  // namespace kettlecorn
