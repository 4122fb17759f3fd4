#include "mine/evidence.hpp"

#include <algorithm>

#include "mine/options.hpp"
#include "util/json.hpp"

namespace kettlecorn::mine {
namespace {

constexpr std::size_t kMaxSites = 24;
constexpr std::size_t kMaxHints = 4;
// A configuration this long is likely the defaults, of which the shorter ones change a few.
constexpr std::size_t kBytesOfDefaults = 1500;

// The call of the instance that a construction makes: `Net()(x)`, or `net = Net().eval()` and later `net(x)`.
const Node* later_call(const Node& construction) {
  const Node* made = &construction;
  while (made->parent()->is(Kind::attribute) && made->parent()->field == Field::func) made = made->parent()->parent();
  if (made->field == Field::func) return made->parent();
  if (!made->parent()->is(Kind::assign)) return nullptr;
  const std::string name = syntax::dotted_name(*made->parent()->child(Field::targets));
  const Node* scope = made->parent();
  while (scope->parent() != nullptr && !scope->is(Kind::function_def)) scope = scope->parent();
  for (const Node& node : scope->walk()) {
    if (&node < made || !node.is(Kind::call) || name.empty()) continue;
    const std::string callee = syntax::dotted_name(*node.child(Field::func));
    if (callee == name || callee == name + ".forward") return &node;
  }
  return nullptr;
}

// `build(Net, **arguments)` and `partial(Net, ...)` forward their keywords to the class.
std::optional<Value> forwarded_arguments(Evaluator& evaluator, const Mention& mention, const Signature& signature) {
  const Node& call = *mention.node->parent();
  if (!call.is(Kind::call) || call.child(Field::args) != mention.node) return std::nullopt;
  const Value given = evaluator.arguments(*mention.unit, call, {});
  Value model{.sort = Value::Sort::Call};
  for (std::size_t index = 0; index < given.keys.size(); ++index) {
    if (find_parameter(signature, given.keys[index]) != nullptr) model.set(given.keys[index], given.items[index]);
  }
  return model.items.empty() ? std::nullopt : std::optional(model);
}

std::size_t missing_from(const Value& given, const Signature& signature) {
  return static_cast<std::size_t>(std::ranges::count_if(signature, [&](const Parameter& parameter) {
    return parameter.required() && !parameter.positional_only && given.find(parameter.name) == nullptr;
  }));
}

Value from_json(const Json& value) {
  if (value.is_boolean()) return boolean(value);
  if (value.is_number_integer()) return integer(value);
  if (value.is_number()) return real(value);
  if (value.is_string()) return string(value);
  if (value.is_null()) return {};
  Value whole{.sort = value.is_object() ? Value::Sort::Dict : Value::Sort::List};
  for (const auto& [key, item] : value.items()) {
    if (value.is_array()) whole.items.push_back(from_json(item));
    if (value.is_object() && !key.empty()) whole.set(key, from_json(item));
  }
  return whole;
}

// The expression that a node gives to `name`, or null.
const Node* given_to(const Node& node, const std::string& name) {
  if (node.text() != name) return nullptr;
  if (node.is(Kind::keyword)) return node.child(Field::value);
  if (node.is(Kind::parameter)) return node.child(Field::default_value);
  if (node.field == Field::keys) return &node + 1;
  const bool is_assigned = node.stores && (node.parent()->is(Kind::assign) || node.parent()->is(Kind::ann_assign));
  return is_assigned ? node.parent()->child(Field::value) : nullptr;
}

// The last dictionary that the file assigns to the variable or attribute that an expression names, or else the
// expression.
const Node* table_named(const Unit& unit, const Node& expression) {
  const Node* table = &expression;
  if (expression.text().empty()) return table;
  for (const Node& node : unit.tree.root().walk()) {
    const Node* given = node.stores ? given_to(node, expression.text()) : nullptr;
    if (given != nullptr && given->is(Kind::dict)) table = given;
  }
  return table;
}

}  // namespace

std::vector<Example> find_examples(Evaluator& evaluator, const ClassInfo& info) {
  const Signature& signature = evaluator.signature(info.definition);
  const Signature forward = forward_signature(info);
  std::vector<Mention> sites = evaluator.catalog().mentions(info.definition.node);
  // Documents, tests and scripts first: complete examples are found there.
  std::ranges::stable_partition(sites,
                                [](const Mention& site) { return site.node->enclosing(Kind::class_def) == nullptr; });
  std::vector<Example> examples;
  for (const Mention& site : sites) {
    if (examples.size() == kMaxSites) break;
    Example example;
    if (site.node->field == Field::func) {
      example.model = evaluator.arguments(*site.unit, *site.node->parent(), signature);
      if (const Node* use = later_call(*site.node->parent()))
        example.inputs = evaluator.arguments(*site.unit, *use, forward);
    } else if (const auto model = forwarded_arguments(evaluator, site, signature)) {
      example.model = *model;
    } else {
      continue;
    }
    example.model.definition = info.definition;
    if (missing_from(example.inputs, forward) > 0) example.inputs = {};
    const auto is_same = [&](const Example& other) {
      return other.model == example.model && other.inputs == example.inputs;
    };
    if (std::ranges::none_of(examples, is_same)) examples.push_back(std::move(example));
  }
  const Registered& registered = evaluator.catalog().repository().registered(info.name());
  const bool is_registered = std::ranges::count(registered.classes, info.definition) > 0;
  for (const Mention& site : std::span(registered.configurations)
                                 .first(is_registered ? std::min(registered.configurations.size(), kMaxSites) : 0)) {
    std::optional<Value> model = evaluator.evaluate(*site.unit, *site.node);
    if (!model) continue;
    model->sort = Value::Sort::Call;
    model->definition = info.definition;
    model->erase(kRegistryKey);
    if (std::ranges::count(examples, *model, &Example::model) == 0) examples.push_back({std::move(*model)});
  }
  std::ranges::stable_sort(examples, {}, [&](const Example& example) {
    return std::pair(missing_from(example.model, signature), example.inputs.items.empty());
  });
  return examples;
}

Values find_hints(Evaluator& evaluator, const Unit& unit, const std::string& name) {
  Values hints;
  const auto add = [&](const Node* expression) {
    if (expression == nullptr || hints.size() >= kMaxHints) return;
    if (const auto value = evaluator.evaluate(unit, *expression); value && !value->is(Value::Sort::None))
      add_new(hints, *value);
  };
  for (const Option& option : command_line_options(unit)) {
    if (option.name == name) add(option.default_value);
  }
  for (const Node& node : unit.tree.root().walk()) add(given_to(node, name));
  const std::size_t most = hints.size() + kMaxHints;
  for (const Json& value : evaluator.catalog().repository().settings().find(name, unit.path)) {
    if (hints.size() < most) add_new(hints, from_json(value));
  }
  return hints;
}

Values find_configurations(const Repository& repository, const Unit& unit, const std::string& name,
                           const NameSet& fields) {
  std::vector<std::pair<std::pair<std::ptrdiff_t, bool>, Value>> found;
  for (const std::string& key : {name, std::string(), std::string("model"), std::string("MODEL")}) {
    for (const Json& value : repository.settings().find(key, unit.path)) {
      const auto has = std::ranges::count_if(fields, [&](const std::string& field) { return value.contains(field); });
      if (value.is_object() && (fields.empty() ? key == name : 2 * has >= std::ssize(fields)))
        found.emplace_back(std::pair(-has, dump_json(value).size() < kBytesOfDefaults), from_json(value));
    }
  }
  std::ranges::stable_sort(found, {}, [](const auto& entry) { return entry.first; });
  Values best;
  for (const auto& [rank, value] : std::span(found).first(std::min<std::size_t>(found.size(), 2)))
    best.push_back(value);
  return best;
}

Values find_choices(const Unit& unit, const std::string& name) {
  Values choices;
  for (const Node& node : unit.tree.root().walk()) {
    if (node.text() != name || (!node.is(Kind::name) && !node.is(Kind::attribute))) continue;
    const bool is_recased = node.parent()->is(Kind::attribute, "lower") || node.parent()->is(Kind::attribute, "upper");
    const Node& use = is_recased ? *node.parent()->parent() : node;
    const Node* source = use.parent()->is(Kind::compare) ? use.parent() : nullptr;
    if (use.field == Field::slice) source = table_named(unit, *use.parent()->child(Field::value));
    if (callee_name(*use.parent()) == "get" && use.parent()->child(Field::func)->is(Kind::attribute) &&
        use.parent()->child(Field::args) == &use)
      source = table_named(unit, *use.parent()->child(Field::func)->child(Field::value));
    if (source == nullptr) continue;
    for (const Node& part : source->walk()) {
      const bool is_choice = part.is(Kind::string) && (source->is(Kind::compare) || part.field == Field::keys);
      if (is_choice && choices.size() < kMaxHints) add_new(choices, string(part.text()));
    }
  }
  return choices;
}

}  // namespace kettlecorn::mine
