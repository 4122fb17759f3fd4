#include "mine/planner.hpp"

#include <algorithm>

#include "mine/options.hpp"
#include "mine/substitutes.hpp"
#include "util/hash.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::mine {
namespace {

constexpr std::size_t kExamplesTried = 3;

}  // namespace

Planner::Planner(const Catalog& catalog, const ClassInfo& info, Parser& parser, SizePolicy guesses)
    : info_(info),
      parser_(parser),
      evaluator_(catalog),
      forward_(forward_signature(info)),
      seed_(hash64(info.definition.unit->tree.source(*info.definition.node)) >> 1U),
      sizes_(guesses, seed_),
      arguments_(evaluator_, *info.definition.unit, sizes_) {
  // A `forward` that is torch's own, or hands everything on to it, takes one tensor.
  const std::vector<Definition> methods = info.methods("forward");
  if (forward_.empty() && (methods.empty() || methods.front().node->child(Field::vararg) != nullptr))
    forward_ = {{"x"}};
  name_variadic_inputs();
  for (Parameter& input : forward_) learn_from_receivers(input);
  const Unit& unit = *info.definition.unit;
  for (const Option& option : command_line_options(unit)) {
    const auto value =
        option.default_value == nullptr ? std::nullopt : evaluator_.evaluate(unit, *option.default_value);
    if (value && role_of(option.name) != Role::Batch) options_.set(option.name, *value);
  }
}

// `preds, target = inputs` names the parameters that `*inputs` stands for.
void Planner::name_variadic_inputs() {
  const auto variadic = std::ranges::find(forward_, Parameter::Passing::Variadic, &Parameter::passing);
  if (variadic == forward_.end() || variadic->usage.item_names.empty()) return;
  const Signature named =
      transformed(variadic->usage.item_names, [&](const std::string& name) { return item_of(*variadic, name); });
  forward_.insert(forward_.erase(variadic), named.begin(), named.end());
}

// An input that is only handed on is what its receivers take it for.
void Planner::learn_from_receivers(Parameter& input) {
  for (const Parameter& receiver : evaluator_.receivers(input)) {
    const Usage own = input.usage;
    const bool is_known = own.is_opened() || own.arithmetic || own.counted || own.tested || !own.shape.axes.empty();
    if (!is_known && input.passing == Parameter::Passing::Ordinary && receiver.passing == input.passing) {
      input.usage = receiver.usage;
      input.usage.constants = own.constants;
    }
    std::ranges::copy(receiver.usage.constants, std::back_inserter(input.usage.constants));
  }
}

std::optional<Value> Planner::default_of(const Parameter& parameter) {
  return parameter.default_value == nullptr ? std::nullopt
                                            : evaluator_.evaluate(*parameter.unit, *parameter.default_value);
}

// A task passes its inputs by position, so those that were skipped get their defaults.
std::optional<Values> Planner::in_order(Value inputs) {
  if (inputs.items.empty()) return std::nullopt;
  const auto positional = std::ranges::count(inputs.keys, "");
  Values ordered(inputs.items.begin(), inputs.items.begin() + positional);
  std::size_t needed = std::max(ordered.size(), required_inputs(forward_));
  for (std::size_t index = ordered.size(); index < forward_.size(); ++index) {
    const Value* given = inputs.find(forward_[index].name);
    const std::optional<Value> fallback = default_of(forward_[index]);
    if (forward_[index].passing != Parameter::Passing::Ordinary || (given == nullptr && !fallback)) break;
    ordered.push_back(given != nullptr ? *given : *fallback);
    if (ordered.back() != fallback) needed = std::max(needed, ordered.size());
  }
  if (ordered.size() < needed) return std::nullopt;
  ordered.resize(needed);
  return ordered;
}

Plan Planner::plan_from(const Example& example, SizePolicy policy) {
  Sizes sizes(policy, seed_);
  Value model = example.model;
  model.sort = Value::Sort::Call;
  model.definition = info_.definition;
  visit(model, [&](Value& value) {
    if (value.is(Value::Sort::Call) && value.definition.node != nullptr)
      name_arguments(value, evaluator_.signature(value.definition));
  });
  model = ArgumentGuesser(evaluator_, *info_.definition.unit, sizes).complete(std::move(model));
  return {std::move(model), in_order(sizes.resized_input(example.inputs))};
}

Proposals Planner::first_plans() {
  std::vector<Example> examples = find_examples(evaluator_, info_);
  examples.resize(std::min(examples.size(), kExamplesTried));
  examples.emplace_back();
  const std::pair<SizePolicy, int> policies[] = {{SizePolicy::Small, 0},
                                                 {SizePolicy::Proportional, 4},
                                                 {SizePolicy::Uniform, 5},
                                                 {SizePolicy::Shallow, 7},
                                                 {SizePolicy::Literal, 12}};
  Proposals plans;
  for (const auto& [policy, cost] : policies) {
    for (std::size_t index = 0; index < examples.size(); ++index) {
      Plan plan = plan_from(examples[index], policy);
      plans.push_back({cost + (2 * static_cast<int>(index)), plan});
      if (plan.inputs) plans.push_back({plans.back().cost + 2, {plan.model, std::nullopt}});
    }
  }
  return plans;
}

std::vector<Size> Planner::real_sizes(const std::vector<NamedSize>& sizes) {
  const std::vector<Example> own = find_examples(evaluator_, info_);
  std::vector<Example> outer;
  for (const ClassInfo* model : evaluator_.catalog().outer_models(info_)) {
    if (outer.size() < kExamplesTried) std::ranges::copy(find_examples(evaluator_, *model), std::back_inserter(outer));
  }
  const auto evidence_for = [&](const NamedSize& named) {
    Values found;
    const auto add_given = [&](const std::vector<Example>& examples) {
      for (const Example& example : examples) {
        if (const Value* given = example.model.find(named.argument)) found.push_back(*given);
      }
    };
    if (named.argument.empty()) {
      for (const Example& example : own) {
        const Values inputs = in_order(example.inputs).value_or(Values());
        if (named.input < inputs.size() && named.axis < inputs[named.input].shape.size())
          found.push_back(integer(inputs[named.input].shape[named.axis]));
      }
      return found;
    }
    add_given(own);
    add_given(outer);
    const Parameter* parameter = find_parameter(constructor(), named.argument);
    if (const auto fallback = parameter != nullptr ? default_of(*parameter) : std::nullopt) found.push_back(*fallback);
    append(found, find_hints(evaluator_, *info_.definition.unit, named.argument));
    return found;
  };
  std::vector<Size> real;
  for (const NamedSize& named : sizes) {
    for (const Value& evidence : evidence_for(named)) {
      const std::optional<Size> size = size_in(evidence);
      if (!size || size->values.size() != named.size.values.size() || size->values < named.size.values) continue;
      real.push_back({named.size.name, size->values, named.size.is_sequence});
      break;
    }
  }
  return real;
}

Value Planner::dict_namespace() const {
  Value callee = symbol(find_stand_in(evaluator_.catalog().repository(), "DictNamespace").definition());
  callee.text = "DictNamespace";
  return call(std::move(callee));
}

bool Planner::takes_any_keyword() const {
  const std::vector<Definition> constructors = info_.methods("__init__");
  return !constructors.empty() && constructors.front().node->child(Field::kwarg) != nullptr;
}

InputGuesser Planner::inputs(const Plan& plan, const Trial& trial) {
  Value settings = plan.model;
  for (const Parameter& parameter : constructor()) {
    const std::optional<Value> fallback =
        settings.find(parameter.name) == nullptr ? default_of(parameter) : std::nullopt;
    if (fallback) settings.set(parameter.name, *fallback);
  }
  settings.set("command line", options_);
  return {forward_, settings, trial.layers, sizes_};
}

const syntax::Tree& Planner::tree_of(const std::shared_ptr<const SliceText>& slice) {
  auto found = trees_.find(slice);
  if (found == trees_.end()) found = trees_.emplace(slice, parser_.parse_valid(slice->source)).first;
  return found->second;
}

}  // namespace kettlecorn::mine
