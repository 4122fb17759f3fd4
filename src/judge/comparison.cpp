#include "judge/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

MaybeFinding compare_node(const OutputNode& got, const OutputNode& want) {
  const auto differs = [&](Reason reason, std::string_view what, const std::string& found, const std::string& right) {
    return Finding{want.is_gradient ? Reason::Gradient : reason,
                   fmt::format("{} {} {}, and the reference's {} {}", want.path, what, shorten(found, 200),
                               what.substr(0, what.find(' ')), right)};
  };
  if (got.is_subclass) {
    return Finding{
        Reason::TensorSubclass,
        want.path + " is a tensor subclass, which could put work off until it is read: return a plain tensor"};
  }
  if (got.kind != want.kind || got.path != want.path) return differs(Reason::Structure, "is", got.kind, want.kind);
  if (got.shape != want.shape) {
    return differs(Reason::Shape, "has shape", shape_text(got.shape.value_or(Shape())),
                   shape_text(want.shape.value_or(Shape())));
  }
  if (got.dtype != want.dtype) return differs(Reason::Dtype, "has dtype", got.dtype, want.dtype);
  if (got.device != want.device && want.device != "cpu") {
    return differs(Reason::OutputDevice, "is on", got.device, "on " + want.device);
  }
  return std::nullopt;
}

std::string member_name(const OutputNode& node, const Shape& place) {
  std::vector<std::string> parts;
  for (const int64_t index : place) parts.push_back(index < 0 ? ":" : std::to_string(index));
  return fmt::format("{}[{}]", node.path, join(parts, ", "));
}

Finding describe_excess(Allowance::Excess excess, const OutputNode& node, const Distance& distance,
                        const Allowance& allowance) {
  const std::string element = element_name(node, distance.index);
  const std::string worst = fmt::format("{} is {:.6g} and should be {:.6g}", element, distance.got, distance.want);
  const auto percent = [&](double error) { return 100 * error / std::max(allowance.scale, distance.want_rms); };
  switch (excess) {
    case Allowance::Excess::Contrast:
      return {Reason::Insensitive,
              worst +
                  ": close, but not beside how little this output changes from one input to another. Does the "
                  "kernel read all of its input?"};
    case Allowance::Excess::Unwritten:
      return {Reason::Values, worst + ": close, but not beside how little the call changes it"};
    case Allowance::Excess::Member:
      return {Reason::Values, fmt::format("{} is off by {:.3g}% of its own size. It is small beside the rest, with an "
                                          "rms of {:.3g} against {:.3g}, and must be right all the same",
                                          member_name(node, distance.member.place), 100 * distance.member.error,
                                          distance.member.rms, allowance.scale)};
    case Allowance::Excess::Bias:
      return {Reason::Values,
              fmt::format("{}. The errors have a steady bias of {:.3g}%, which rounding would not give", worst,
                          percent(std::max(std::abs(distance.along), std::abs(distance.offset))))};
    case Allowance::Excess::Norm:
      if (!node.is_float()) break;
      return {Reason::Values, fmt::format("{}. As a whole it is off by {:.3g}%, more than rounding explains", worst,
                                          percent(distance.error_rms))};
    default:
      break;
  }
  const std::string extent = fmt::format("{:.0f} of {:.0f} elements are off", distance.beyond, distance.count);
  if (distance.poison) {
    return {Reason::Uninitialised,
            fmt::format("{} was never written, or was copied from memory that never was; it should be {:.6g} ({})",
                        element, distance.want, extent)};
  }
  const bool runaway = std::isfinite(distance.want) && !(std::abs(distance.got) < 1e30);
  return {Reason::Values, fmt::format("{} ({}){}", worst, extent,
                                      runaway ? ": look for an overflow, or for uninitialised memory" : "")};
}

}  // namespace

std::string element_name(const OutputNode& node, int64_t index) {
  Shape place = node.shape.value_or(Shape());
  for (auto size = place.rbegin(); size != place.rend(); ++size) {
    const int64_t extent = std::max<int64_t>(*size, 1);
    *size = index % extent;
    index /= extent;
  }
  return node.path + (place.empty() ? "" : shape_text(place));
}

bool OutputNode::is_float() const { return contains(dtype, "float") || contains(dtype, "complex"); }

std::vector<OutputNode> tensors_among(const std::vector<OutputNode>& nodes) {
  std::vector<OutputNode> tensors = nodes;
  std::erase_if(tensors, [](const OutputNode& node) { return !node.shape; });
  return tensors;
}

MaybeFinding compare_structure(const std::vector<OutputNode>& got, const std::vector<OutputNode>& want) {
  for (size_t i = 0; i < std::min(got.size(), want.size()); ++i) {
    if (auto finding = compare_node(got[i], want[i])) return finding;
  }
  if (got.size() == want.size()) return std::nullopt;
  return Finding{Reason::Structure,
                 fmt::format("the output has {} parts, and the reference's has {}", got.size(), want.size())};
}

MaybeFinding compare_values(const OutputNode& node, const Distance& distance, const Allowance& allowance,
                            std::string_view inputs) {
  const Allowance::Excess excess = allowance.excess(distance);
  if (excess == Allowance::Excess::None) return std::nullopt;
  Finding finding = describe_excess(excess, node, distance, allowance);
  if (node.is_missing) {
    finding.message = fmt::format(
        "{} is None. Keep each weight a parameter of the reference's name and shape, call your kernels through a "
        "`torch.autograd.Function`, pass it every tensor that needs a gradient, and return one for each",
        node.path);
  }
  if (node.is_gradient) finding.reason = Reason::Gradient;
  finding.message = fmt::format("on {}, {}", inputs, finding.message);
  if (node.is_input) finding.message += ". The reference writes to this input, so the candidate must too";
  return finding;
}

}  // namespace kettlecorn
