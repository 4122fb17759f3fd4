#include "inductor/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace kettlecorn::inductor {
namespace {

// The candidate calls these as the task does, so under one seed both get the same numbers on any device. Others, such
// as dropout, use different algorithms on the CPU and on a GPU, and a trace of the one would be wrong on the other.
const std::set<std::string> kRepeatableDraws = {"aten.rand",        "aten.randn",     "aten.randint",
                                                "aten.randperm",    "aten.rand_like", "aten.randn_like",
                                                "aten.randint_like"};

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
