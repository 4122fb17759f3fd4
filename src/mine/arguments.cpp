#include "mine/arguments.hpp"

#include <algorithm>
#include <array>

#include "mine/evidence.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;
using Passing = Parameter::Passing;

constexpr int kMaxNesting = 4;
constexpr std::size_t kFilesSearched = 40;

Values numbers(const Shape& sizes) { return integers(sizes).items; }

// It is tried before the source's own loggers, which may open files.
Value plain_logger() { return call(symbol("logging.getLogger"), {string("task")}); }

// The strings for which `x == value` or `x in value` holds.
Values words_in(const Value& value) {
  if (value.is(Sort::String)) return {value};
  Values words;
  if (value.is(Sort::Dict)) std::ranges::transform(value.keys, std::back_inserter(words), string);
  if (value.is_sequence()) {
    std::ranges::copy_if(value.items, std::back_inserter(words), [](const Value& v) { return v.is(Sort::String); });
  }
  return words;
}

bool wants_sequence(const Parameter& parameter, Role role) {
  const std::string type = to_lower(parameter.type());
  const bool is_annotated = type.starts_with("list") || type.starts_with("tuple") || type.starts_with("sequence");
  const bool is_scalar =
      type == "int" || type == "float" || type == "str" || role == Role::Config || role == Role::Choice;
  return is_annotated ||
         (!is_scalar && (parameter.usage.iterated || parameter.usage.indexed) && role != Role::ImageShape);
}

bool is_handed_to(const Parameter& parameter, std::string_view callees) {
  return std::ranges::any_of(parameter.usage.handed_on, [&](const Node* use) {
    return std::ranges::count(split(callees, ' '), callee_name(*use->parent())) > 0;
  });
}

bool is_tensor(const Parameter& parameter) {
  const auto has = [](const std::vector<std::string>& names, const char* name) {
    return std::ranges::count(names, name) > 0;
  };
  const Usage& usage = parameter.usage;
  if (role_of(parameter.name) == Role::Config) return false;
  return contains(parameter.type(), "Tensor") || has(usage.attributes, "shape") ||
         is_handed_to(parameter, "Parameter copy_ from_numpy from_pretrained") ||
         std::ranges::any_of(std::array{"size", "view", "unsqueeze", "clone", "float", "numpy"},
                             [&](const char* name) { return has(usage.methods, name); });
}

// A parameter that is only handed on is used as its receivers use it.
Parameter with_usage_of(Parameter parameter, const std::vector<Parameter>& receivers) {
  Usage& usage = parameter.usage;
  const Role role = role_of(parameter.name);
  const bool is_config = role == Role::Config;
  for (const Parameter& receiver : receivers) {
    if (!is_config && (usage.called() || usage.iterated || usage.indexed || usage.arithmetic || usage.tested)) break;
    if (!is_config && role != Role::Unknown && !is_callable(role)) {
      // A receiver that tests its type takes a single size too.
      usage.iterated = receiver.usage.iterated && receiver.usage.classes.empty() && parameter.name.ends_with('s');
      break;
    }
    std::ranges::copy(receiver.usage.attributes, std::back_inserter(usage.attributes));
    std::ranges::copy(receiver.usage.keys, std::back_inserter(usage.keys));
    usage.spread = usage.spread || (is_config && receiver.usage.spread);
    if (is_config) continue;
    usage.calls = receiver.usage.calls;
    usage.indexed = receiver.usage.indexed;
    usage.spread = receiver.usage.spread;
    usage.iterated = receiver.usage.iterated;
    usage.holds_modules = receiver.usage.holds_modules;
  }
  return parameter;
}

// Whether the argument names published weights, as in `encoder_weights="imagenet"`. `init_weights="xavier"` does not.
bool names_a_download(const std::string& name, const Value& value) {
  if (name != "weights" && !name.ends_with("_weights")) return false;
  if (value.is(Sort::Symbol)) return contains(value.text, "_Weights.");
  return value.is(Sort::String) && (value.text == "DEFAULT" || contains(to_lower(value.text), "imagenet"));
}

// Image sides are resized first, since patch sizes follow them. Lists of widths go before single widths likewise.
int resize_order(const std::string& name, const Value* value) {
  const Role role = role_of(name);
  if (role == Role::ImageSide || role == Role::ImageShape) return 0;
  return value != nullptr && value->is_sequence() ? 1 : 2;
}

// A matrix that comes with a vocabulary's size and an embedding's width is that embedding's table.
void fit_tables(Value& call) {
  Shape table = {0, 0};
  for (std::size_t index = 0; index < call.keys.size(); ++index) {
    const Role role = role_of(call.keys[index]);
    if (!call.items[index].is(Sort::Integer)) continue;
    if (role == Role::Classes && (table[0] == 0 || contains(call.keys[index], "vocab")))
      table[0] = call.items[index].number;
    if (is_width(role) && contains(to_lower(call.keys[index]), "emb") && table[1] == 0)
      table[1] = call.items[index].number;
  }
  for (std::size_t index = 0; index < call.keys.size() && table[1] > 0; ++index) {
    const std::string name = to_lower(call.keys[index]);
    Value& given = call.items[index];
    const bool is_table = contains(name, "emb") || contains(name, "weight") || contains(name, "vec");
    if (given.is(Sort::Tensor) && is_table) given.shape = {table[0] > 0 ? table[0] : 43, table[1]};
  }
}

void sort_as_declared(Value& call, const Signature& signature) {
  Value sorted = call;
  sorted.keys.clear();
  sorted.items.clear();
  for (const Parameter& parameter : signature) {
    if (const Value* value = call.find(parameter.name)) sorted.set(parameter.name, *value);
  }
  for (std::size_t index = 0; index < call.keys.size(); ++index) sorted.set(call.keys[index], call.items[index]);
  call = std::move(sorted);
}

}  // namespace

Role role_of(const Parameter& parameter) {
  const Role role = role_of(parameter.name);
  const std::string_view type = parameter.type();
  if (type == "bool") return Role::Flag;
  if (type == "str") return Role::Choice;
  if (role == Role::Logger && !parameter.usage.called()) return role;
  if (type == "float" && role != Role::Probability && role != Role::Epsilon && role != Role::Factor) return Role::Scale;
  const Usage& usage = parameter.usage;
  if (usage.holds_modules) return Role::Module;
  if (role == Role::Flag && usage.arithmetic && !usage.tested)
    return contains(parameter.name, "head") ? Role::Heads : Role::Count;
  if (parameter.is_field && !usage.called() && !is_tensor(parameter) && usage.attributes.size() + usage.keys.size() > 0)
    return Role::Config;
  const bool is_number = type == "int" || (usage.counted && !usage.called() && !usage.is_opened());
  if (is_callable(role) && !usage.called() && (!usage.constants.empty() && usage.constants.front()->is(Kind::string)) &&
      parameter.is_field)
    return Role::Choice;
  if (role == Role::Config || is_callable(role)) return is_number ? Role::Count : role;
  if (role == Role::Unknown && is_number) return Role::Count;
  if (parameter.usage.called() || contains(type, "Module") || contains(type, "Callable")) return Role::Module;
  if (role != Role::Unknown) return role;
  if (is_tensor(parameter)) return role;
  if (!usage.attributes.empty() || !usage.keys.empty() || usage.spread) return Role::Config;
  return parameter.usage.tested && !parameter.usage.arithmetic ? Role::Flag : role;
}

Parameter ArgumentGuesser::field(const std::string& name, const Unit& unit) {
  if (const auto known = fields_.find({&unit, name}); known != fields_.end()) return known->second;
  std::vector<const Unit*> units = {&unit};
  std::ranges::copy(evaluator_.catalog().repository().imported_units(unit), std::back_inserter(units));
  return fields_[{&unit, name}] = config_field(name, units);
}

Parameter ArgumentGuesser::parameter_of(const Value& owner, const std::string& name) {
  if (owner.definition.node != nullptr) {
    if (const Parameter* declared = find_parameter(evaluator_.signature(owner.definition), name)) return *declared;
  }
  return field(last_name(name), unit_);
}

Parameter ArgumentGuesser::global(const std::string& target) {
  return target == last_name(target) ? global_variable(unit_, target) : field(last_name(target), unit_);
}

Value ArgumentGuesser::resized(const std::string& name, const Value& evidence) {
  if (name == "pretrained" || (contains(name, "pretrain") && evidence.is(Sort::Boolean))) return boolean(false);
  if (names_a_download(name, evidence)) return {};
  if (evidence.is(Sort::String) && evidence.text.starts_with("cuda")) return string("cpu");
  if (evidence.is(Sort::Call) && role_of(name) == Role::Logger) return plain_logger();
  if (evidence.is(Sort::Call) || evidence.is(Sort::Dict)) return complete(evidence);
  Value result = sizes_.resized(name.empty() ? Role::Width : role_of(name), evidence);
  for (Value& item : result.items) {
    if (item.is(Sort::Call) || item.is(Sort::Dict)) item = complete(item);
  }
  return result;
}

void ArgumentGuesser::fill_in(Value& call, const Parameter& parameter) {
  if (parameter.passing == Passing::Variadic || parameter.positional_only) return;
  if (const Value* given = call.find(parameter.name)) {
    if (role_of(parameter.name) == Role::Device && !parameter.required()) return call.erase(parameter.name);
    const Value value = resized(parameter.name, *given);
    const bool is_default =
        !parameter.required() && value == evaluator_.evaluate(*parameter.unit, *parameter.default_value);
    return is_default ? call.erase(parameter.name) : call.set(parameter.name, value);
  }
  if (parameter.required()) return call.set(parameter.name, choices(parameter).front());
  const std::optional<Value> fallback = evaluator_.evaluate(*parameter.unit, *parameter.default_value);
  if (!fallback || fallback->is(Sort::Call) || fallback->is(Sort::Dict)) return;
  const Value smaller = resized(parameter.name, *fallback);
  if (smaller != *fallback) call.set(parameter.name, smaller);
}

Value ArgumentGuesser::complete(Value call) {
  if (depth_ >= kMaxNesting) return call;
  ++depth_;
  static const Signature kUndeclared;
  const Signature& signature = call.definition.node == nullptr ? kUndeclared : evaluator_.signature(call.definition);
  std::vector<std::pair<int, const Parameter*>> order;
  for (const Parameter& parameter : signature) {
    const auto fallback = parameter.default_value == nullptr
                              ? std::nullopt
                              : evaluator_.evaluate(*parameter.unit, *parameter.default_value);
    const Value* given = call.find(parameter.name);
    order.emplace_back(resize_order(parameter.name, given == nullptr && fallback ? &*fallback : given), &parameter);
  }
  std::ranges::sort(order);
  for (const auto& [rank, parameter] : order) fill_in(call, *parameter);
  for (std::size_t index = 0; index < call.keys.size(); ++index) {
    if (find_parameter(signature, call.keys[index]) == nullptr)
      call.items[index] = resized(call.keys[index], call.items[index]);
  }
  for (auto index = static_cast<std::size_t>(std::ranges::count(call.keys, "")); index < signature.size(); ++index) {
    const Parameter& parameter = signature[index];
    const bool takes_several = parameter.passing == Passing::Variadic && !is_catch_all(parameter.name);
    const int count = takes_several ? 2 : static_cast<int>(parameter.positional_only && parameter.required());
    for (int made = 0; made < count; ++made)
      call.set("", takes_several ? choices({parameter.name, parameter.unit}).front() : choices(parameter).front());
  }
  fit_tables(call);
  sort_as_declared(call, signature);
  --depth_;
  return call;
}

Values ArgumentGuesser::scalars(const Parameter& parameter, Role role) {
  static const std::map<Role, Shape> kIntegers = {
      {Role::Heads, {4, 2, 1}},
      {Role::Depth, {2, 1, 3, 4, 18, 50, 10, 20}},
      {Role::ImageSide, {32, 64, 56, 28, 128, 224}},
      {Role::Patch, {4, 8, 2, 16}},
      {Role::ImageChannels, {3, 1}},
      {Role::Frames, {4, 2, 1, 8}},
      {Role::Window, {4, 7, 2, 8}},
      {Role::Kernel, {3, 1, 2, 5}},
      {Role::Stride, {1, 2}},
      {Role::Padding, {1, 0, 2}},
      {Role::Groups, {2, 1, 4}},
      {Role::Factor, {2, 1, 4}},
      {Role::Count, {3, 2, 4, 1, 16}},
      {Role::Index, {0, 1, -1}},
      {Role::Batch, {2, 1}},
  };
  if (const auto found = kIntegers.find(role); found != kIntegers.end()) return numbers(found->second);
  switch (role) {
    case Role::ImageShape:
      return {integers({3, 32, 32}), integers({3, 64, 64}), integers({32, 32}), integers({1, 28, 28}), integer(48)};
    case Role::Probability:
      return {real(0.1), real(0), boolean(false)};
    case Role::Epsilon:
      return {real(1e-5)};
    case Role::Scale:
      return {real(0.5), integer(2), integer(1)};
    case Role::Flag:
      return {boolean(parameter.name == "bias" || parameter.name == "affine"), boolean(true), boolean(false)};
    case Role::Device:
      return {parameter.name.ends_with("dtype") ? symbol("torch.float32") : string("cpu")};
    case Role::Logger:
      return {plain_logger()};
    case Role::Choice:
      return {Value(), string("default")};
    default:
      return numbers({sizes_.fresh(role, parameter.name), 64, 128, 32, 3, 1});
  }
}

Values ArgumentGuesser::sequences(const Parameter& parameter, Role role, const Value& item) {
  Values found;
  const bool is_for_each_layer = role >= Role::Kernel && role <= Role::Padding && parameter.name.ends_with('s');
  const bool is_pair = !is_width(role) && role != Role::Depth && role != Role::Heads && !is_for_each_layer;
  for (const std::size_t length :
       {parameter.usage.length, std::size_t{is_pair ? 2U : 4U}, std::size_t{3}, std::size_t{2}, std::size_t{4}}) {
    if (length < 2) continue;
    Values items(length, role == Role::Depth ? integer(1) : item);
    for (std::size_t index = 0; index < length && role == Role::Width; ++index) {
      items[index] = integer(sizes_.fresh(role, parameter.name + std::to_string(index)));
    }
    add_new(found, item.is(Sort::Integer) ? tuple(items) : list(items));
    if (found.size() == 1 && !is_pair) add_new(found, list(items));
  }
  return found;
}

// A configuration's values, without the fields that neither this file nor those that it imports ever name.
Value ArgumentGuesser::read_part(Value configuration, const Unit& unit) const {
  std::vector<const Unit*> units = {&unit, &unit_};
  for (std::size_t next = 0; next < units.size() && units.size() < kFilesSearched; ++next) {
    for (const Unit* imported : evaluator_.catalog().repository().imported_units(*units[next])) {
      if (std::ranges::count(units, imported) == 0) units.push_back(imported);
    }
  }
  visit(configuration, [&](Value& part) {
    for (const std::string& key : std::vector(part.keys)) {
      if (std::ranges::none_of(units, [&](const Unit* one) { return contains(one->tree.source(), key); }))
        part.erase(key);
    }
  });
  return configuration;
}

// Configuration objects: the repository's own files, and then guesses. A field that is missing is added when a trial
// shows it.
Values ArgumentGuesser::objects(const Parameter& parameter) {
  const Usage& usage = parameter.usage;
  if (depth_ >= kMaxNesting) return {call(symbol("types.SimpleNamespace"))};
  NameSet names(usage.attributes.begin(), usage.attributes.end());
  names.insert(usage.keys.begin(), usage.keys.end());
  names.erase("");
  Values found;
  for (Value& file : find_configurations(evaluator_.catalog().repository(), *parameter.unit, parameter.name, names))
    found.push_back(complete(read_part(std::move(file), *parameter.unit)));
  found.push_back({.sort = Sort::Dict});
  ++depth_;
  for (Value& object : found) {
    for (const std::string& name : names) {
      if (object.find(name) == nullptr) object.set(name, choices(field(name, *parameter.unit)).front());
    }
    fit_tables(object);
  }
  --depth_;
  const bool is_dict = !usage.keys.empty() || usage.spread || std::ranges::count(usage.methods, "get") > 0;
  if (is_dict && usage.attributes.empty()) return found;
  const Value guessed = found.back();
  for (Value& object : found) object = with_attributes(std::move(object), call(symbol("types.SimpleNamespace")));
  if (usage.attributes.empty()) found.push_back(guessed);
  return found;
}

// What the annotation or an `isinstance` names: an instance of a class of the repository, that class itself, or a
// literal.
Values ArgumentGuesser::annotated(const Parameter& parameter) {
  Values found;
  std::vector<const Node*> nodes;
  for (const Node* type :
       parameter.annotation == nullptr ? parameter.usage.classes : std::vector{parameter.annotation}) {
    if (depth_ >= kMaxNesting || !parameter.unit->tree.root().contains(*type)) continue;
    for (const Node& node : type->walk()) nodes.push_back(&node);
  }
  for (const Node* part : nodes) {
    const Node& node = *part;
    if (node.is(Kind::string) && contains(parameter.type(), "Literal")) found.push_back(string(node.text()));
    if (!node.is(Kind::name) && !node.is(Kind::attribute)) continue;
    const Definition definition = evaluator_.catalog().repository().resolve(*parameter.unit, node).definition();
    if (evaluator_.catalog().find(definition.node) == nullptr) continue;
    const bool is_class = contains(to_lower(parameter.type()), "type[");
    for (const Definition& kind : with_subclasses(definition)) {
      const Value instance = is_class ? Value() : complete(call(symbol(kind)));
      found.push_back(is_class ? symbol(kind)
                               : (wants_sequence(parameter, Role::Unknown) ? list({instance, instance}) : instance));
    }
  }
  return found;
}

Values ArgumentGuesser::choices(const Parameter& parameter) {
  const std::tuple key(parameter.node, parameter.unit, parameter.name, parameter.is_field, depth_);
  if (!choices_.contains(key)) choices_[key] = compute_choices(parameter);
  return choices_[key];
}

// The values that the code compares a parameter with, or looks up by it.
Values ArgumentGuesser::named_values(const Parameter& parameter, Role role) {
  Values found;
  for (const Node* constant : parameter.usage.constants) {
    const auto value = evaluator_.evaluate(*parameter.unit, *constant);
    if (!value) continue;
    if (constant->is(Kind::integer) && role == Role::Unknown) add_new(found, *value);
    append(found, words_in(*value));
  }
  append(found, find_choices(*parameter.unit, parameter.name));
  return found;
}

Values ArgumentGuesser::compute_choices(const Parameter& declared) {
  const std::vector<Parameter> receivers = evaluator_.receivers(declared);
  const Parameter parameter = with_usage_of(declared, receivers);
  const Role role = role_of(parameter);
  const bool is_sequence = wants_sequence(parameter, role);
  Values evidence = annotated(parameter);
  for (const Parameter& receiver : receivers) {
    if (role == Role::Config && !receiver.usage.classes.empty()) append(evidence, annotated(receiver));
  }
  if (parameter.default_value != nullptr) {
    if (const auto fallback = evaluator_.evaluate(*parameter.unit, *parameter.default_value))
      add_new(evidence, *fallback);
  }
  append(evidence, named_values(parameter, role));
  for (const Parameter& receiver : receivers) {
    if (!is_width(role)) append(evidence, named_values(receiver, role));
  }
  if (is_tensor(parameter) && parameter.required()) {
    const std::int64_t width = sizes_.first_width();
    Values tensors = {tensor({width}), tensor({width, width}), tensor({2}, Fill::Uniform)};
    for (Value& one : tensors)
      one.is_array = is_handed_to(parameter, "from_numpy") && std::ranges::count(parameter.usage.methods, "numpy") == 0;
    append(evidence, tensors);
  }
  Values hints;
  for (const Value& hint : find_hints(evaluator_, *parameter.unit, parameter.name)) {
    const bool is_config = hint.is_open_object() || hint.is(Sort::Call);
    const bool is_opened = parameter.usage.attributes.size() + parameter.usage.keys.size() > 0;
    if (role == Role::Config && is_opened ? !hint.is(Sort::Call)
                                          : is_config && role < Role::Activation && role != Role::Unknown)
      continue;
    if (!hint.is(Sort::Tensor) || role == Role::Unknown) add_new(hints, resized(parameter.name, hint));
    if (const std::optional<Value> number = number_in_text(hint); number && role != Role::Choice)
      add_new(hints, *number);
  }
  std::ranges::stable_partition(hints, [&](const Value& hint) { return hint.is_sequence() == is_sequence; });

  Values guesses = is_callable(role) ? modules(parameter, role)
                                     : (role == Role::Config ? objects(parameter) : scalars(parameter, role));
  const bool is_single = role == Role::Config || role == Role::Flag || (parameter.usage.called() && !is_sequence);
  const Values repeated = is_single ? Values() : sequences(parameter, role, guesses.front());
  guesses.insert(is_sequence ? guesses.begin() : guesses.end(), repeated.begin(), repeated.end());
  if (!parameter.is_field || role != Role::Config) append(hints, classes_with_members(parameter));

  // A size is better made up than borrowed from another class; anything else is better borrowed.
  const bool trusts_hints = (parameter.is_field && role != Role::Logger) || role == Role::Unknown ||
                            role == Role::Choice || role == Role::Config || is_callable(role) ||
                            (is_sequence && !hints.empty() && hints.front().is_sequence());
  append(evidence, trusts_hints ? hints : guesses);
  append(evidence, trusts_hints ? guesses : hints);
  for (const Node* constant : parameter.usage.constants) {
    const auto value = constant->is(Kind::integer) ? evaluator_.evaluate(*parameter.unit, *constant) : std::nullopt;
    if (value && std::ranges::count(evidence, *value) == 0) evidence.insert(evidence.begin() + 1, *value);
  }
  if (role == Role::Unknown) append(evidence, {real(0.5), boolean(true)});
  if (parameter.name == "layers" || parameter.name == "blocks") {
    const Value linear = call(symbol("torch.nn.Linear"), numbers({sizes_.first_width(), sizes_.first_width()}));
    add_new(evidence, list({linear, linear}));
  }
  if (!parameter.required() || !is_sequence) add_new(evidence, Value());
  return evidence;
}

}  // namespace kettlecorn::mine
