#include "dataset/graph.hpp"

#include <algorithm>
#include <set>

#include "util/hash.hpp"
#include "worker/call.hpp"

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
  Json settings;  // the operator's arguments that are not tensors, in its own order
  bool view = false;
  std::vector<int64_t> shape;
  std::string dtype;
  KC_FIELDS(name, inputs, settings, view, shape, dtype)

  bool computes = false;
  bool live = false;        // an output depends on it
  bool from_input = false;  // it depends on an input
  bool is_part = false;     // of what was last computed
  uint64_t detailed = 0;
  uint64_t outline = 0;
};

struct Graph {
  std::vector<Node> nodes;  // each after its inputs
  std::vector<size_t> outputs;
  KC_FIELDS(nodes, outputs)
};

KC_CALL(kTrace, "graph.trace", Graph(std::string source, std::string entry_point));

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

std::string details_of(const Node& node) {
  Json details = Json::array({without_sizes(node.shape), node.dtype});
  for (const auto& [name, value] : node.settings.items()) {
    if (!kIgnored.contains(name)) details.push_back(kSizes.contains(name) ? without_sizes(value) : value);
  }
  return dump_json(details);
}

// A slice from the start may well be the whole, depending on sizes.
bool takes_a_part(const std::string& name, const Json& settings) {
  const Json start = settings.value("start", Json());
  return kParts.contains(name) && (name != "slice" || (start.is_number() && start != 0));
}

Node hashed(Node node, const std::vector<Node>& earlier) {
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
  std::string details = details_of(node);
  if (node.name == "convolution") {
    const std::vector<int64_t>& filter = earlier.at(node.inputs.at(1)).shape;
    node.name += std::to_string(filter.size()) + dump_json(node.settings.at("transposed"));
    for (size_t axis = 2; axis < filter.size(); ++axis) details += " " + std::to_string(filter[axis]);
  }
  node.computes = !copies && !node.view && node.name != "_to_copy";
  node.detailed = copies ? detailed.at(0) : combine(node.name + details, detailed);
  node.outline =
      node.computes ? combine(node.name + dump_json(node.settings.value("result", 0)), outlines) : outlines.at(0);
  node.is_part = !node.computes && earlier.at(node.inputs.at(0)).is_part;
  if (!node.is_part && node.from_input && takes_a_part(node.name, node.settings)) {
    node.is_part = true;
    node.outline = combine("part", {node.outline});
  }
  return node;
}

std::vector<Node> analyse(const Graph& graph) {
  std::vector<Node> nodes;
  nodes.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) nodes.push_back(hashed(node, nodes));
  for (const size_t output : graph.outputs) nodes.at(output).live = true;
  for (size_t index = nodes.size(); index-- > 0;) {
    if (!nodes[index].live) continue;
    for (const size_t input : nodes[index].inputs) nodes[input].live = true;
  }
  return nodes;
}

GraphHashes hash_graph(const std::vector<Node>& nodes, const std::vector<size_t>& outputs) {
  std::vector<uint64_t> detailed;
  std::vector<uint64_t> outlines;
  for (const size_t output : outputs) {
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

GraphOperators list_operators(const std::vector<Node>& nodes) {
  GraphOperators operators;
  for (const Node& node : nodes) {
    if (!node.live || node.name == "input" || node.name == "weight") continue;
    ++(node.computes ? operators.computing : operators.others)[node.name];
    if (!node.name.starts_with("convolution")) continue;
    if (node.settings.at("groups") != 1) ++operators.computing["grouped"];
    if (std::ranges::any_of(node.settings.at("dilation"), [](const Json& step) { return step != 1; })) {
      ++operators.computing["dilated"];
    }
  }
  return operators;
}

}  // namespace

CallResult<TaskGraph> trace_graph(Worker& worker, const std::string& source, const std::string& entry_point,
                                  double timeout_seconds) {
  const CallResult reply = worker.call(kTrace, {source, entry_point}, timeout_seconds);
  if (reply.failure) return CallResult<TaskGraph>(*reply.failure);
  try {
    const std::vector<Node> nodes = analyse(reply.value());
    const std::vector<size_t>& outputs = reply.value().outputs;
    TaskGraph graph = {.hashes = hash_graph(nodes, outputs), .operators = list_operators(nodes), .outputs = outputs};
    for (const Node& node : nodes) graph.tensors.push_back({node.name == "input", node.shape});
    return CallResult(std::move(graph));
  } catch (const std::exception& error) {  // the task's code ran in the worker, so the indices may be anything
    return CallResult<TaskGraph>(Failure{.kind = Failure::Kind::BadReply, .message = error.what()});
  }
}

}  // namespace kettlecorn
