#include <algorithm>

#include "mine/repairs.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;

constexpr Cost kBudget{.flops = 3e8, .weights = 4e6, .elements = 1e7, .operations = 400};

// Applies `smaller` to every integer argument that has one of the roles, and to the inputs' axes of that size.
Plan with_smaller(Planner& planner, Plan plan, const std::function<bool(Role)>& has_role,
                  std::int64_t (*smaller)(std::int64_t)) {
  const Plan before = plan;
  for (const Parameter& parameter : planner.constructor()) {
    const std::optional<Value> fallback = planner.default_of(parameter);
    if (fallback && plan.model.find(parameter.name) == nullptr && !parameter.positional_only)
      plan.model.set(parameter.name, *fallback);
  }
  std::map<std::int64_t, Role> changed;
  visit(plan.model, [&](Value& owner) {
    for (std::size_t index = 0; index < owner.keys.size(); ++index) {
      if (!has_role(role_of(owner.keys[index]))) continue;
      visit(owner.items[index], [&](Value& value) {
        if (!value.is(Sort::Integer) || value.number < 2) return;
        changed[value.number] = role_of(owner.keys[index]);
        value.number = smaller(value.number);
      });
    }
  });
  for (const Parameter& parameter : planner.constructor()) {
    const Value* value = plan.model.find(parameter.name);
    if (value != nullptr && before.model.find(parameter.name) == nullptr && *value == planner.default_of(parameter)) {
      plan.model.erase(parameter.name);
    }
  }
  for (const auto& [from, role] : changed) {
    if (plan.inputs && from > 4) replace_size(*plan.inputs, role, from, smaller(from));
  }
  return plan;
}

Plan with_smaller_inputs(Plan plan, const std::function<void(Value&)>& change) {
  if (!plan.inputs) return plan;
  for (Value& input : *plan.inputs) visit(input, change);
  return plan;
}

}  // namespace

double over_budget(const Cost& cost) {
  const auto beyond = [](double amount, double budget) { return std::max(0.0, (amount / budget) - 1); };
  return beyond(cost.flops, kBudget.flops) + beyond(cost.weights, kBudget.weights) +
         beyond(cost.elements, kBudget.elements) + beyond(cost.operations, kBudget.operations);
}

Proposals smaller_plans(Planner& planner, const Plan& plan, const Trial& trial) {
  const bool unknown = trial.stage != Trial::Stage::Done;
  const bool too_heavy = unknown || trial.cost.weights > kBudget.weights;
  const bool too_slow = (unknown && trial.stage != Trial::Stage::Build) || trial.cost.flops > kBudget.flops ||
                        trial.cost.elements > kBudget.elements;
  const InputGuesser guesser = planner.inputs(plan, trial);
  Proposals plans;
  const auto add = [&](bool helps, Plan smaller) {
    if (helps && smaller != plan) plans.push_back({static_cast<int>(plans.size()), std::move(smaller)});
  };
  const auto halve_widths = [&](bool helps) {
    add(helps, with_smaller(planner, plan, is_width,
                            [](std::int64_t size) { return size >= 32 ? (size + 15) / 16 * 8 : size; }));
  };
  add(true,
      with_smaller(
          planner, plan, [](Role role) { return role == Role::Depth; }, [](std::int64_t size) { return size / 2; }));
  halve_widths(too_heavy);
  const Plan fewer_pixels = with_smaller(
      planner, plan, [](Role role) { return role == Role::ImageSide || role == Role::ImageShape; },
      [](std::int64_t size) { return size >= 32 ? size / 2 : size; });
  add(too_slow || too_heavy, fewer_pixels);
  // A generator's code, which a view has made into a large batch.
  const bool has_grown_batch =
      unknown && !trial.operands.empty() && trial.operands[0].shape.size() == 4 && trial.operands[0].shape[0] > 256;
  add(has_grown_batch, with_smaller_inputs(plan, [](Value& value) {
        value.shape.resize(std::min<std::size_t>(value.shape.size(), 2));
      }));
  add(too_slow, with_smaller_inputs(plan, [&](Value& value) {
        for (const std::size_t axis : guesser.free_axes(value)) value.shape[axis] /= value.shape[axis] >= 20 ? 2 : 1;
      }));
  const std::int64_t batch =
      plan.inputs && !plan.inputs->empty() && !plan.inputs->front().shape.empty() ? plan.inputs->front().shape[0] : 0;
  add(too_slow && batch > 2, with_smaller_inputs(plan, [&](Value& value) {
        if (!value.shape.empty() && value.shape[0] == batch) value.shape[0] = std::max<std::int64_t>(batch / 4, 2);
      }));
  halve_widths(too_slow && !too_heavy);
  add(too_slow, with_smaller_inputs(plan, [&](Value& value) {
        for (const std::size_t axis : guesser.free_axes(value))
          value.shape[axis] = value.shape[axis] > 16
                                  ? 16
                                  : std::max(value.shape[axis] / 2, std::min<std::int64_t>(value.shape[axis], 4));
      }));
  // Loops in Python take a round for each step, label or pair of them.
  const bool has_long_loops = trial.cost.operations > 4 * kBudget.operations || (unknown && trial.steps > 10'000);
  add(has_long_loops, with_smaller_inputs(plan, [&](Value& value) {
        if (value.shape.size() > 1 && value.shape.size() < 4) value.shape[1] = value.shape[1] > 16 ? 7 : value.shape[1];
        if (value.fill == Fill::Lengths) value.number = std::min<std::int64_t>(value.number, 7);
      }));
  add(has_long_loops, with_smaller(
                          planner, plan, [](Role role) { return is_width(role) || role == Role::Classes; },
                          [](std::int64_t size) { return std::min<std::int64_t>(size, 8); }));
  add(unknown && too_slow && batch == 2, with_smaller_inputs(plan, [&](Value& value) {
        if (!value.shape.empty() && value.shape[0] == batch) value.shape[0] = 1;
      }));
  add(too_heavy, with_smaller(
                     planner, plan, [](Role role) { return role == Role::Classes || role == Role::Length; },
                     [](std::int64_t size) { return std::min<std::int64_t>(size, 100); }));
  return plans;
}

}  // namespace kettlecorn::mine
