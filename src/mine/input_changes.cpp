#include "mine/input_changes.hpp"

#include <algorithm>

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;
using Change = std::function<void(Value& tensor)>;

constexpr double kMaxInputElements = 4e6;
constexpr int kCostOfUnusualShape = 8;

void change_tensors(Value& input, const Change& change) {
  visit(input, [&](Value& value) {
    if (value.is(Sort::Tensor)) change(value);
  });
}

}  // namespace

InputChanges::InputChanges(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis,
                           Proposals& out)
    : planner_(planner),
      plan_(plan),
      inputs_(*plan.inputs),
      trial_(trial),
      layers_(trial.layers),
      operation_(trial.operation),
      guesser_(planner.inputs(plan, trial)),
      diagnosis_(diagnosis),
      out_(out) {
  Sources failing = trial.failing_tensors();
  for (std::size_t index = 0; index < std::min<std::size_t>(inputs_.size(), 32); ++index) {
    bool has_tensor = false;
    visit(inputs_[index], [&](const Value& value) {
      if (!value.is(Sort::Tensor)) return;
      has_tensor = true;
      failing_inputs_ |= static_cast<std::uint32_t>(failing & 1U) << index;
      failing >>= 1U;
    });
    if (!has_tensor && trial.operation.empty()) failing_inputs_ |= 1U << index;
  }
}

void InputChanges::add(int cost, Values inputs) {
  if (inputs == inputs_ || !has_valid_sizes(inputs)) return;
  if (std::ranges::any_of(inputs, [this](const Value& input) { return is_unusual(input); }))
    cost += kCostOfUnusualShape;
  Value model = model_for(inputs);
  if (model != plan_.model) out_.push_back({cost++, {std::move(model), inputs}});
  out_.push_back({cost, {plan_.model, std::move(inputs)}});
}

// A shape that may well run, but that nobody would use.
bool InputChanges::is_unusual(const Value& input) const {
  const Shape& shape = input.shape;
  if (shape.size() < 3) return false;
  const std::vector<std::size_t> axes = guesser_.free_axes(input);
  const bool is_thin = axes.size() == 2 && (shape[axes[0]] > 3 * shape[axes[1]] || shape[axes[1]] > 3 * shape[axes[0]]);
  const bool is_tiny = axes.size() == 2 && shape[axes[0]] < 4 && shape[axes[0]] > 1;
  return is_thin || is_tiny || shape.front() > kLargestBatch || std::ranges::max(shape) > 2048;
}

void InputChanges::propose(int cost, const Change& change) {
  Values all = inputs_;
  for (Value& input : all) change_tensors(input, change);
  add(cost, all);
  for (std::size_t index = inputs_.size(); index-- > 0 && inputs_.size() > 1;) {
    Values one = inputs_;
    one[index] = all[index];
    if (reaches_failure(index)) add(cost, one);
  }
  Values later = inputs_;
  for (std::size_t index = 1; index < inputs_.size() && inputs_.size() > 2; ++index)
    later[index] = reaches_failure(index) ? all[index] : later[index];
  add(cost, later);
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    for (std::size_t item = inputs_[index].items.size(); item-- > 0 && reaches_failure(index);) {
      Values one = inputs_;
      one[index].items[item] = all[index].items[item];
      add(cost + 1, one);
    }
  }
}

// The model, with any argument that gives the image size changed to that of these inputs.
Value InputChanges::model_for(const Values& inputs) const {
  Value model = plan_.model;
  if (inputs_.empty() || inputs_.front().shape.size() < 4 ||
      inputs.front().shape.size() != inputs_.front().shape.size())
    return model;
  const std::vector<std::size_t> axes = guesser_.free_axes(inputs_.front());
  const std::int64_t from = inputs_.front().shape[axes.back()];
  const std::int64_t to = inputs.front().shape[axes.back()];
  for (std::size_t index = 0; index < model.keys.size() && to == inputs.front().shape[axes.front()]; ++index) {
    const Role role = role_of(model.keys[index]);
    if (role != Role::ImageSide && role != Role::ImageShape) continue;
    visit(model.items[index], [&](Value& value) { value.number = value.number == from ? to : value.number; });
  }
  return model;
}

bool has_valid_sizes(const Values& inputs) {
  bool sound = true;
  visit(list(inputs), [&](const Value& value) {
    double elements = 1;
    for (const std::int64_t size : value.shape)
      elements *= size > 0 ? static_cast<double>(size) : kMaxInputElements + 1;
    sound = sound && elements <= kMaxInputElements;
  });
  return sound;
}

void replace_size(Values& inputs, Role role, std::int64_t from, std::int64_t to) {
  for (Value& input : inputs) {
    change_tensors(input, [&](Value& tensor) {
      Shape& shape = tensor.shape;
      const bool keeps_sides = is_width(role) && shape.size() > 3 && shape.back() == shape[shape.size() - 2];
      if (!shape.empty()) std::replace(shape.begin() + 1, shape.end() - (keeps_sides ? 2 : 0), from, to);
      if (tensor.number == from && to > tensor.low) tensor.number = to;
    });
  }
}

}  // namespace kettlecorn::mine
