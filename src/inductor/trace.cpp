#include "inductor/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "util/json.hpp"

namespace kettlecorn::inductor {
namespace {

// The candidate calls these as the task does, so under one seed both get the same numbers on any device. Others, such
// as dropout, use different algorithms on the CPU and on a GPU, and a trace of the one would be wrong on the other.
const std::set<std::string> kRepeatableDraws = {"aten.rand",        "aten.randn",     "aten.randint",
                                                "aten.randperm",    "aten.rand_like", "aten.randn_like",
                                                "aten.randint_like"};

Value read_value(const Json& json) {
  using enum Value::Kind;
  static const std::map<std::string, Value::Kind> kinds = {{"tensor", Tensor}, {"literal", Literal}, {"tuple", Tuple},
                                                           {"list", List},     {"dict", Dict},       {"record", Record},
                                                           {"device", Device}, {"object", Object}};
  Value value;
  value.kind = kinds.at(json.at("kind").get<std::string>());
  value.index = json.value("index", std::size_t{0});
  value.text = json.value("text", "");
  value.keys = json.value("keys", std::vector<std::string>{});
  for (const Json& item : json.value("items", Json::array())) value.items.push_back(read_value(item));
  return value;
}

std::vector<Step> read_path(const Json& owner) {
  std::vector<Step> path;
  for (const Json& step : owner.value("path", Json::array())) {
    const bool is_key = step.contains("key");
    path.push_back({is_key, step.at(is_key ? "key" : "attribute").get<std::string>()});
  }
  return path;
}

std::vector<Tensor> read_tensors(const Json& list) {
  std::vector<Tensor> tensors;
  for (const Json& json : list) {
    Tensor& tensor = tensors.emplace_back();
    json.at("shape").get_to(tensor.shape);
    json.at("dtype").get_to(tensor.dtype);
    tensor.elements = json.value("elements", std::vector<std::string>{});
    tensor.path = read_path(json);
  }
  return tensors;
}

const Value* find_kind(const Value& value, Value::Kind kind) {
  if (value.kind == kind) return &value;
  for (const Value& item : value.items) {
    if (const Value* found = find_kind(item, kind)) return found;
  }
  return nullptr;
}

std::optional<Drop> random_obstacle(const Trace& trace) {
  if (trace.other_randomness) return Drop{DropReason::Random, "forward draws from Python's or numpy's generator"};
  if (trace.constructor_draws) {
    return Drop{DropReason::Random,
                "the constructor draws from Python's or numpy's generator, and kernels would hold one draw"};
  }
  if (!trace.cpu_draws.empty()) {
    return Drop{DropReason::Random, fmt::format("forward calls {} without a device", trace.cpu_draws.front())};
  }
  for (const std::string& op : trace.random_ops) {
    if (!kRepeatableDraws.contains(op)) {
      return Drop{DropReason::Random, fmt::format("forward draws with {}, which differs between devices", op)};
    }
  }
  return std::nullopt;
}

std::optional<Drop> value_obstacle(const Trace& trace) {
  for (const Parameter& parameter : trace.parameters) {
    if (const Value* object = find_kind(parameter.value, Value::Kind::Object); object != nullptr && parameter.given) {
      return Drop{DropReason::EmitFailed,
                  fmt::format("the argument `{}` holds a {}, which cannot be checked", parameter.name, object->text)};
    }
  }
  for (const Value::Kind kind : {Value::Kind::Object, Value::Kind::Device}) {
    if (const Value* object = find_kind(trace.output, kind)) {
      return Drop{DropReason::EmitFailed, fmt::format("forward returns a {}, which cannot be rebuilt", object->text)};
    }
  }
  for (const Tensor& constant : trace.constants) {
    if (constant.size() > kLargestConstant) {
      return Drop{DropReason::EmitFailed,
                  fmt::format("forward uses a constant of {} elements that the model does not hold", constant.size())};
    }
  }
  return std::nullopt;
}

}  // namespace

std::int64_t Tensor::size() const {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

const Tensor& Trace::source(std::size_t index) const {
  return index < inputs.size() ? inputs[index] : state.at(index - inputs.size());
}

Trace read_trace(const Json& reply) {
  Trace trace;
  reply.at("entry_point").get_to(trace.entry_point);
  reply.at("constructor_functions").get_to(trace.constructor_functions);
  reply.at("constructor_calls").get_to(trace.constructor_calls);
  for (const Json& json : reply.at("inherited_parameters")) {
    trace.inherited_parameters.push_back({json.at("name"), json.at("kind"), json.at("default")});
  }
  reply.at("constructor_draws").get_to(trace.constructor_draws);
  for (const Json& json : reply.at("settings")) trace.settings.push_back({read_path(json), json.at("text")});
  for (const Json& json : reply.at("mode").at("owners")) {
    trace.mode_owners.push_back({read_path(json), json.at("training")});
  }
  for (const Json& json : reply.at("class_arguments")) {
    trace.class_arguments.push_back({json.at("parameter"), json.at("container"), json.at("classes")});
  }
  reply.at("forward").get_to(trace.forward);
  for (const Json& json : reply.at("parameters")) {
    trace.parameters.push_back(
        {json.at("name"), json.at("kind"), json.at("default"), json.at("given"), read_value(json.at("value"))});
  }
  trace.inputs = read_tensors(reply.at("inputs"));
  trace.state = read_tensors(reply.at("state"));
  trace.constants = read_tensors(reply.at("constants"));
  reply.at("used").get_to(trace.used);
  reply.at("mutated").get_to(trace.mutated);
  reply.at("replaced").get_to(trace.replaced);
  trace.output = read_value(reply.at("output"));
  reply.at("output_count").get_to(trace.output_count);
  reply.at("rearranges").get_to(trace.rearranges);
  reply.at("symbols").get_to(trace.symbols);
  reply.at("operator_count").get_to(trace.operator_count);
  reply.at("strided_count").get_to(trace.strided_count);
  reply.at("ops").get_to(trace.ops);
  reply.at("random_ops").get_to(trace.random_ops);
  reply.at("cpu_draws").get_to(trace.cpu_draws);
  reply.at("other_randomness").get_to(trace.other_randomness);
  reply.at("value_reads").get_to(trace.value_reads);
  reply.at("late_state").get_to(trace.late_state);
  return trace;
}

std::optional<Drop> find_obstacle(const Trace& trace) {
  if (!trace.late_state.empty()) {
    return Drop{DropReason::TraceFailed,
                fmt::format("`{}` is made by the first call, not by the constructor", trace.late_state.front())};
  }
  for (const std::size_t source : trace.replaced) {
    if (std::ranges::count(trace.used, source) == 0) continue;
    return Drop{DropReason::TraceFailed, fmt::format("forward reads `{}`, and replaces it for the next call",
                                                     trace.source(source).path.back().text)};
  }
  if (auto drop = random_obstacle(trace)) return drop;
  if (!trace.value_reads.empty()) {
    return Drop{DropReason::DataDependent,
                fmt::format("forward's path or shapes depend on tensor values, through {}", trace.value_reads.front())};
  }
  if (auto drop = value_obstacle(trace)) return drop;
  if (trace.output_count == 0 && trace.mutated.empty()) return Drop{DropReason::NoKernel, "forward returns no tensor"};
  if (trace.inputs.empty() && trace.used.empty()) {
    return Drop{DropReason::NoKernel, "forward takes no tensor and uses none of the model's"};
  }
  return std::nullopt;
}

}  // namespace kettlecorn::inductor
