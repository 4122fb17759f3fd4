#include "dataset/graph.hpp"

#include <algorithm>
#include <set>

#include "util/hash.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

using Words = std::set<std::string_view>;

// These pass their values on as they are, and whether they occur depends on sizes and layouts.
const Words kCopies = {"clone", "alias", "detach", "view", "_unsafe_view", "_reshape_alias", "lift_fresh"};
// Views that take a part of a tensor. The outline tells a part from the whole, and so a GLU from a Swish.
const Words kParts = {"split", "split_with_sizes", "unsafe_split", "unbind", "select", "slice"};
const Words kCommutative = {"add", "mul", "maximum", "minimum"};
// The arguments of operators that hold sizes, and those that do not bear on values.
const Words kSizes = {"size", "normalized_shape", "output_size", "split_size", "split_sizes", "start", "end", "N", "C",
                      "HxW",  "groups",           "group",       "repeats",    "steps",       "n",     "m"};
const Words kIgnored = {"device", "layout", "pin_memory", "memory_format", "non_blocking", "momentum"};

struct Node {
  std::string name;
  std::vector<size_t> inputs;
  bool computes = false;
  bool live = false;        // an output depends on it
  bool from_input = false;  // it depends on an input
  bool is_part = false;     // of what was last computed
  uint64_t detailed = 0;
  uint64_t outline = 0;
};

uint64_t combine(std::string_view label, const std::vector<uint64_t>& parts) {
  uint64_t hash = hash64(label);
  for (const uint64_t part : parts) hash = hash64(std::to_string(part), hash);
  return hash;
}

Json without_sizes(Json value) {
  if (value.is_number_integer()) return std::min<int64_t>(value.get<int64_t>(), 2);
  if (value.is_array()) {
    for (Json& item : value) item = without_sizes(item);
  }
  return value;
}

std::string details_of(const Json& node) {
  Json details = Json::array({without_sizes(node.at("shape")), node.at("dtype")});
  for (const auto& [name, value] : node.at("settings").items()) {
    if (!kIgnored.contains(name)) details.push_back(kSizes.contains(name) ? without_sizes(value) : value);
  }
  return dump_json(details);
}

// A slice from the start may well be the whole, depending on sizes.
bool takes_a_part(const std::string& name, const Json& settings) {
  const Json start = settings.value("start", Json());
  return kParts.contains(name) && (name != "slice" || (start.is_number() && start != 0));
}

Node read_node(const Json& json, const Json& all, const std::vector<Node>& earlier) {
  Node node = {.name = json.at("name"), .inputs = json.at("inputs")};
  if (node.name.ends_with('_') && !node.name.ends_with("__")) node.name.pop_back();  // in place or not
  std::vector<uint64_t> detailed;
  std::vector<uint64_t> outlines;
  for (const size_t input : node.inputs) {
    detailed.push_back(earlier.at(input).detailed);
    outlines.push_back(earlier.at(input).outline);
    node.from_input = node.from_input || earlier.at(input).from_input;
  }
  node.from_input = node.from_input || node.name == "input";
  if (kCommutative.contains(node.name)) {
    std::ranges::sort(detailed);
    std::ranges::sort(outlines);
  }
  const bool copies = kCopies.contains(node.name);
  std::string details = details_of(json);
  if (node.name == "convolution") {
    const auto filter = all.at(node.inputs.at(1)).at("shape").get<std::vector<int64_t>>();
    node.name += std::to_string(filter.size()) + dump_json(json.at("settings").at("transposed"));
    for (size_t axis = 2; axis < filter.size(); ++axis) details += " " + std::to_string(filter[axis]);
  }
  node.computes = !copies && !json.at("view").get<bool>() && node.name != "_to_copy";
  node.detailed = copies ? detailed.at(0) : combine(node.name + details, detailed);
  node.outline =
      node.computes ? combine(node.name + dump_json(json.at("settings").value("result", 0)), outlines) : outlines.at(0);
  node.is_part = !node.computes && earlier.at(node.inputs.at(0)).is_part;
  if (!node.is_part && node.from_input && takes_a_part(node.name, json.at("settings"))) {
    node.is_part = true;
    node.outline = combine("part", {node.outline});
  }
  return node;
}

std::vector<Node> read_nodes(const Json& trace) {
  const Json& all = trace.at("nodes");
  std::vector<Node> nodes;
  for (const Json& node : all) nodes.push_back(read_node(node, all, nodes));
  for (const size_t output : trace.at("outputs").get<std::vector<size_t>>()) nodes.at(output).live = true;
  for (size_t index = nodes.size(); index-- > 0;) {
    if (!nodes[index].live) continue;
    for (const size_t input : nodes[index].inputs) nodes[input].live = true;
  }
  return nodes;
}

}  // namespace

GraphHashes hash_graph(const Json& trace) {
  const std::vector<Node> nodes = read_nodes(trace);
  std::vector<uint64_t> detailed;
  std::vector<uint64_t> outlines;
  for (const size_t output : trace.at("outputs").get<std::vector<size_t>>()) {
    detailed.push_back(nodes[output].detailed);
    outlines.push_back(nodes[output].outline);
  }
  if (outlines.empty()) return {};

  std::set<uint64_t> operators;
  for (const Node& node : nodes) {
    if (node.live && node.computes) operators.insert(hash64(node.name));
  }
  return {combine("", detailed), combine("", outlines), combine("", {operators.begin(), operators.end()})};
}

GraphOperators list_operators(const Json& trace) {
  const std::vector<Node> nodes = read_nodes(trace);
  GraphOperators operators;
  for (size_t index = 0; index < nodes.size(); ++index) {
    const Node& node = nodes[index];
    if (!node.live || node.name == "input" || node.name == "weight") continue;
    ++(node.computes ? operators.computing : operators.others)[node.name];
    if (!node.name.starts_with("convolution")) continue;
    const Json& settings = trace.at("nodes").at(index).at("settings");
    if (settings.at("groups") != 1) ++operators.computing["grouped"];
    if (std::ranges::any_of(settings.at("dilation"), [](const Json& step) { return step != 1; })) {
      ++operators.computing["dilated"];
    }
  }
  return operators;
}

}  // namespace kettlecorn
