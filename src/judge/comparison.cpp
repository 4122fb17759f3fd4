#include "judge/comparison.hpp"

#include <fmt/core.h>

#include <cmath>

#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

std::string element_name(const OutputNode& node, int64_t index) {
  Shape place = node.shape.value_or(Shape());
  for (auto size = place.rbegin(); size != place.rend(); ++size) {
    const int64_t extent = std::max<int64_t>(*size, 1);
    *size = index % extent;
    index /= extent;
  }
  return node.path + (place.empty() ? "" : shape_text(place));
}

Objection compare_node(const OutputNode& got, const OutputNode& want) {
  const auto differs = [&](Reason reason, std::string_view what, const std::string& found, const std::string& right) {
    return Finding{reason, fmt::format("{} {} {}, and the reference's {} {}", want.path, what, shorten(found, 200),
                                       what.substr(0, what.find(' ')), right)};
  };
  if (got.kind == "a tensor subclass") {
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

}  // namespace

std::vector<OutputNode> nodes_from_json(const Json& json) {
  std::vector<OutputNode> nodes;
  for (const Json& node : json) {
    nodes.push_back(
        {node.at("path"), node.at("kind"), std::nullopt, node.value("dtype", ""), node.value("device", "")});
    if (node.contains("shape")) nodes.back().shape = node["shape"].get<Shape>();
  }
  return nodes;
}

std::vector<OutputNode> tensors_among(const std::vector<OutputNode>& nodes) {
  std::vector<OutputNode> tensors = nodes;
  std::erase_if(tensors, [](const OutputNode& node) { return !node.shape; });
  return tensors;
}

Objection compare_structure(const std::vector<OutputNode>& got, const std::vector<OutputNode>& want) {
  for (size_t i = 0; i < std::min(got.size(), want.size()); ++i) {
    if (auto objection = compare_node(got[i], want[i])) return objection;
  }
  if (got.size() == want.size()) return std::nullopt;
  return Finding{Reason::Structure,
                 fmt::format("the output has {} parts, and the reference's has {}", got.size(), want.size())};
}

std::optional<std::vector<Distance>> distances_from_json(const Json& json) {
  if (json.is_null()) return std::nullopt;
  std::vector<Distance> distances;
  for (const Json& entry : json) {
    const auto number = [&](const char* key) { return json_number(entry.at(key)); };
    distances.push_back({number("ratio"), entry.at("index"), number("got"), number("want"), entry.at("poison"),
                         number("beyond"), number("count"), number("error_rms"), number("error_max")});
  }
  return distances;
}

Objection compare_values(const OutputNode& node, const Distance& distance, const Allowance& allowance,
                         std::string_view inputs) {
  if (allowance.admits(distance)) return std::nullopt;
  const std::string element = element_name(node, distance.index);
  const std::string extent = fmt::format("{:.0f} of {:.0f} elements are off", distance.beyond, distance.count);
  if (distance.poison) {
    return Finding{Reason::Uninitialised,
                   fmt::format("on {}, {} was never written, or was copied from memory that never was; it should be "
                               "{:.6g} ({})",
                               inputs, element, distance.want, extent)};
  }
  const std::string worst =
      fmt::format("on {}, {} is {:.6g} and should be {:.6g}", inputs, element, distance.got, distance.want);
  if (allowance.is_close(distance)) {
    return Finding{Reason::Insensitive,
                   worst +
                       ": close, but not beside how little this output changes from one input to another. Does the "
                       "kernel read all of its input?"};
  }
  const bool runaway = std::isfinite(distance.want) && !(std::abs(distance.got) < 1e30);
  return Finding{Reason::Values, fmt::format("{} ({}){}", worst, extent,
                                             runaway ? ": look for an overflow, or for uninitialised memory" : "")};
}

}  // namespace kettlecorn
