#include "mine/evaluate.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "mine/options.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;
using Result = std::optional<Value>;

constexpr int kMaxDepth = 40;
constexpr std::size_t kMaxCallers = 4;
constexpr std::size_t kMaxValues = 300;  // inside one value
constexpr double kMaxInteger = 1e12;

std::optional<double> number_in(const Value& value) {
  if (value.is(Sort::Integer)) return static_cast<double>(value.number);
  return value.is(Sort::Real) ? std::optional(std::strtod(value.text.c_str(), nullptr)) : std::nullopt;
}

Result whole(double number) {
  return std::abs(number) < kMaxInteger ? Result(integer(static_cast<std::int64_t>(number))) : std::nullopt;
}

Result sequence_arithmetic(const std::string& op, Value left, const Value& right) {
  const Values once = left.items;
  if (op == "+" && right.is_sequence()) {
    left.items.insert(left.items.end(), right.items.begin(), right.items.end());
    return left;
  }
  if (op != "*" || !right.is(Sort::Integer) || right.number > std::int64_t{kMaxValues}) return std::nullopt;
  left.items.clear();
  for (std::int64_t count = 0; count < right.number; ++count)
    left.items.insert(left.items.end(), once.begin(), once.end());
  return left;
}

Result arithmetic(const std::string& op, const Result& left, const Result& right) {
  static const std::map<std::string, double (*)(double, double)> kOperations = {
      {"+", [](double a, double b) { return a + b; }},
      {"-", [](double a, double b) { return a - b; }},
      {"*", [](double a, double b) { return a * b; }},
      {"/", [](double a, double b) { return a / b; }},
      {"//", [](double a, double b) { return std::floor(a / b); }},
      {"**", [](double a, double b) { return std::pow(a, b); }},
  };
  if (!left || !right) return std::nullopt;
  if (left->is_sequence()) return sequence_arithmetic(op, *left, *right);
  const auto a = number_in(*left);
  const auto b = number_in(*right);
  if (!a || !b || !kOperations.contains(op)) return std::nullopt;
  const double result = kOperations.at(op)(*a, *b);
  if (!std::isfinite(result)) return std::nullopt;
  const bool is_whole =
      left->is(Sort::Integer) && right->is(Sort::Integer) && op != "/" && result == std::floor(result);
  return is_whole ? whole(result) : real(result);
}

// `torch.randn(2, 3)`, `torch.randint(0, 9, (2, 3))` and their like.
Result made_tensor(const std::string& function, const Value& arguments) {
  static const std::map<std::string, Fill> kFactories = {
      {"torch.randn", Fill::Normal},  {"torch.rand", Fill::Uniform},  {"torch.ones", Fill::Uniform},
      {"torch.zeros", Fill::Normal},  {"torch.empty", Fill::Normal},  {"torch.FloatTensor", Fill::Normal},
      {"torch.Tensor", Fill::Normal}, {"torch.randint", Fill::Index},
  };
  Values sizes(arguments.items.begin(), arguments.items.begin() + std::ranges::count(arguments.keys, ""));
  if (const Value* size = arguments.find("size")) sizes.push_back(*size);
  if (sizes.empty()) return std::nullopt;
  if (function == "torch.LongTensor" && sizes[0].is_sequence() && !sizes[0].items.empty() &&
      sizes[0].items[0].number > 0) {
    return tensor({std::ssize(sizes[0].items)}, Fill::Lengths, sizes[0].items[0].number);
  }
  if (!kFactories.contains(function)) return std::nullopt;
  Value made = tensor({}, kFactories.at(function));
  if (made.fill == Fill::Index)
    made.number = sizes.size() > 1 ? std::max<std::int64_t>(sizes[sizes.size() - 2].number, 2) : 2;
  for (const Value& size : sizes.back().is_sequence() ? sizes.back().items : sizes) {
    if (!size.is(Sort::Integer) || size.number < 1) return std::nullopt;
    made.shape.push_back(size.number);
  }
  return made;
}

Result after_method(Result owner, const std::string& method) {
  if (!owner || (!owner->is(Sort::Tensor) && !owner->is(Sort::Call))) return std::nullopt;
  if (method == "bool" && owner->is(Sort::Tensor)) return tensor(owner->shape, Fill::Mask);
  if (method == "long" && owner->is(Sort::Tensor) && owner->number == 0) return tensor(owner->shape, Fill::Index, 2);
  for (const char* neutral : {"to", "cuda", "cpu", "float", "long", "eval", "train", "requires_grad_"}) {
    if (method == neutral) return owner;
  }
  return std::nullopt;
}

Result builtin(const std::string& function, Value arguments) {
  if (function == "dict") {
    // dict(defaults, key=value)
    Value merged = arguments.find("") != nullptr ? *arguments.find("") : Value{.sort = Sort::Dict};
    arguments.erase("");
    for (std::size_t index = 0; index < arguments.keys.size(); ++index)
      merged.set(arguments.keys[index], arguments.items[index]);
    return merged.is(Sort::Dict) ? Result(merged) : std::nullopt;
  }
  if (arguments.items.size() != 1) return std::nullopt;
  const Value& only = arguments.items.front();
  if (const auto number = number_in(only); number && function == "int") return whole(*number);
  if (!only.is_sequence()) return std::nullopt;
  if (function == "len") return integer(std::ssize(only.items));
  if (function == "tuple") return tuple(only.items);
  return function == "list" ? Result(list(only.items)) : std::nullopt;
}

// The library names that a task's arguments may use.
bool is_portable(const std::string& dotted) {
  static const NameSet kOutsideTorch = {"argparse.Namespace",
                                        "copy.deepcopy",
                                        "functools.partial",
                                        "torchvision.models.resnet.BasicBlock",
                                        "torchvision.models.resnet.Bottleneck",
                                        "types.SimpleNamespace"};
  return (dotted.starts_with("torch.") && !dotted.starts_with("torch.cuda") && dotted != "torch.device" &&
          dotted != "torch.load") ||
         kOutsideTorch.contains(dotted);
}

}  // namespace

void name_arguments(Value& call, const Signature& signature) {
  const auto positional = static_cast<std::size_t>(std::ranges::count(call.keys, ""));
  for (std::size_t index = 0; index < positional; ++index) {
    if (index >= signature.size() || signature[index].passing != Parameter::Passing::Ordinary ||
        signature[index].positional_only)
      return;
  }
  for (std::size_t index = 0; index < positional; ++index) call.keys[index] = signature[index].name;
}

const Signature& Evaluator::signature(const Definition& definition) {
  const auto [entry, added] = signatures_.try_emplace(definition.node);
  const ClassInfo* info = catalog_.find(definition.node);
  if (added && info != nullptr) entry->second = constructor_signature(*info);
  if (added && definition.node->is(Kind::function_def)) entry->second = function_signature(definition);
  return entry->second;
}

std::vector<Parameter> Evaluator::receivers(const Parameter& parameter) {
  constexpr std::size_t kMaxReceivers = 8;
  std::vector<Parameter> found = {parameter};
  for (std::size_t next = 0; next < found.size() && found.size() <= kMaxReceivers; ++next) {
    const Parameter giver = found[next];
    for (const Node* use : giver.usage.handed_on) {
      const bool is_keyword = use->parent()->is(Kind::keyword);
      const Node& call = is_keyword ? *use->parent()->parent() : *use->parent();
      if (!call.is(Kind::call) || !giver.unit->tree.root().contains(call)) continue;
      const Signature taken = callee_signature(*giver.unit, call);
      const std::vector<const Node*> given = call.children(Field::args);
      const auto place = static_cast<std::size_t>(std::ranges::find(given, use) - given.begin());
      const Parameter* taker =
          is_keyword ? find_parameter(taken, use->parent()->text()) : (place < taken.size() ? &taken[place] : nullptr);
      if (taker != nullptr && std::ranges::count(found, taker->node, &Parameter::node) == 0) found.push_back(*taker);
    }
  }
  return {found.begin() + 1, found.end()};
}

Signature Evaluator::callee_signature(const Unit& unit, const Node& call) {
  const Node& callee = *call.child(Field::func);
  if (const Definition named = catalog_.repository().resolve(unit, callee).definition(); named.node != nullptr)
    return signature(named);
  const ClassInfo* owner = catalog_.find(call.enclosing(Kind::class_def));
  if (owner == nullptr || !callee.is(Kind::attribute)) return {};
  const Node& object = *callee.child(Field::value);
  const std::vector<Definition> methods = owner->methods(callee.text());
  const std::size_t which = callee_name(object) == "super" ? 1 : 0;
  if (methods.empty() && object.is(Kind::name, "self")) return forward_of_member(*owner, callee.text());
  if (which >= methods.size() || (which == 0 && !object.is(Kind::name, "self"))) return {};
  Signature taken = signature(methods[which]);
  if (!taken.empty() && taken.front().name == "self") taken.erase(taken.begin());
  return taken;
}

// For `self.name = Block(...)`, that of Block.
Signature Evaluator::forward_of_member(const ClassInfo& owner, const std::string& name) const {
  for (const Definition& constructor : owner.methods("__init__")) {
    for (const Node& node : constructor.node->walk()) {
      const Node* made = node.stores && node.is(Kind::attribute, name) ? node.parent()->child(Field::value) : nullptr;
      if (made == nullptr || !made->is(Kind::call)) continue;
      const Definition type = catalog_.repository().resolve(*constructor.unit, *made->child(Field::func)).definition();
      if (const ClassInfo* member = catalog_.find(type.node)) return forward_signature(*member);
    }
  }
  return {};
}

// Whether a function returns what it makes of torch's layers or the repository's modules, as `resnet18()` does.
bool Evaluator::builds_modules(const Definition& function, int depth) const {
  const auto returns_value = [](const Node& node) { return node.is(Kind::return_stmt) && node.walk().size() > 1; };
  return std::ranges::any_of(function.node->walk(), returns_value) &&
         std::ranges::any_of(function.node->walk(), [&](const Node& node) {
           if (node.field != Field::func) return false;
           const Resolution callee = catalog_.repository().resolve(*function.unit, node);
           if (callee.path.starts_with("torch.nn.")) return std::isupper(node.text().front()) != 0;
           const Definition inner = callee.definition();
           if (const ClassInfo* info = catalog_.find(inner.node)) return info->is_module;
           return inner.node != nullptr && depth == 0 && builds_modules(inner, 1);
         });
}

Result Evaluator::evaluate(const Unit& unit, const Node& expression) {
  if (depth_ >= kMaxDepth) return std::nullopt;
  const auto [entry, added] = known_.try_emplace(&expression);
  if (!added) return entry->second;
  ++depth_;
  Result result = compute(unit, expression);
  --depth_;
  std::size_t count = 0;
  if (result) visit(std::as_const(*result), [&](const Value&) { ++count; });
  if (count <= kMaxValues) entry->second = std::move(result);
  return entry->second;
}

Result Evaluator::compute(const Unit& unit, const Node& expression) {
  const auto part = [&](Field field) { return evaluate(unit, *expression.child(field)); };
  switch (expression.kind) {
    case Kind::none:
      return Value();
    case Kind::boolean:
      return boolean(expression.text() == "True");
    case Kind::integer:
      return whole(std::strtod(expression.text().c_str(), nullptr));
    case Kind::real:
      return real(std::strtod(expression.text().c_str(), nullptr));
    case Kind::string:
      return string(expression.text());
    case Kind::tuple:
    case Kind::list:
      return sequence(unit, expression);
    case Kind::dict:
      return dictionary(unit, expression);
    case Kind::unary_op:
      return arithmetic(expression.text(), integer(0), part(Field::operand));
    case Kind::bin_op:
      return arithmetic(expression.text(), part(Field::left), part(Field::right));
    case Kind::name:
    case Kind::attribute:
      return named(unit, expression);
    case Kind::subscript:
      return subscript(unit, expression);
    case Kind::call:
      return called(unit, expression);
    default:
      return std::nullopt;
  }
}

Result Evaluator::sequence(const Unit& unit, const Node& expression) {
  Values items;
  for (const Node* element : expression.children(Field::elts)) {
    const bool spreads = element->is(Kind::starred);
    const Result item = evaluate(unit, spreads ? *element->child(Field::value) : *element);
    if (!item || (spreads && !item->is_sequence())) return std::nullopt;
    std::ranges::copy(spreads ? item->items : Values{*item}, std::back_inserter(items));
  }
  return expression.is(Kind::tuple) ? tuple(std::move(items)) : list(std::move(items));
}

Result Evaluator::dictionary(const Unit& unit, const Node& expression) {
  Value result{.sort = Sort::Dict};
  const Node* key = nullptr;
  for (const Node* child : expression.children()) {
    if (child->field == Field::keys && !child->is(Kind::string)) return std::nullopt;
    const Result item = child->field == Field::values && key != nullptr ? evaluate(unit, *child) : std::nullopt;
    if (item && !key->text().empty()) result.set(key->text(), *item);
    key = child->field == Field::keys ? child : nullptr;
  }
  return result;
}

Result Evaluator::named(const Unit& unit, const Node& expression) {
  const Resolution resolved = catalog_.repository().resolve(unit, expression);
  if (resolved.sort == Resolution::Sort::external)
    return is_portable(resolved.path) ? Result(symbol(resolved.path)) : std::nullopt;
  if (const Definition definition = resolved.definition(); definition.node != nullptr) {
    const bool stands_alone = !definition.unit->is_snippet && definition.node->enclosing(Kind::function_def) == nullptr;
    return stands_alone ? Result(symbol(definition)) : std::nullopt;
  }
  for (const Binding& binding : resolved.bindings) {
    if (Result value = bound(*resolved.variable.unit, *binding.node)) return value;
  }
  // `dim = default(dim, 64)` hides the parameter, which is still the best evidence.
  if (resolved.variable.scope != nullptr && resolved.variable.scope->is(Kind::function_def)) {
    for (const Node* node : syntax::parameters(*resolved.variable.scope)) {
      if (node->text() == expression.text()) return parameter(unit, *node);
    }
  }
  return expression.is(Kind::attribute) ? attribute(unit, expression) : std::nullopt;
}

Result Evaluator::attribute(const Unit& unit, const Node& expression) {
  const Node& owner = *expression.child(Field::value);
  if (const Node* own_class = expression.enclosing(Kind::class_def);
      own_class != nullptr && owner.is(Kind::name, "self")) {
    for (const Node& node : own_class->walk()) {
      if (node.stores && node.text() == expression.text()) return bound(unit, node);
    }
    return std::nullopt;
  }
  if (const Result object = evaluate(unit, owner)) {
    const Value* field = object->find(expression.text());
    return field == nullptr ? std::nullopt : Result(*field);
  }
  for (const Option& option : command_line_options(unit)) {
    if (option.name != expression.text()) continue;
    return option.default_value != nullptr
               ? evaluate(unit, *option.default_value)
               : (option.source == "None" ? std::nullopt : Result(boolean(option.source == "True")));
  }
  return std::nullopt;
}

Result Evaluator::bound(const Unit& unit, const Node& binder) {
  if (binder.is(Kind::parameter)) return parameter(unit, binder);
  const Node& parent = *binder.parent();
  if (parent.is(Kind::assign) || parent.is(Kind::ann_assign)) {
    return parent.child(Field::value) == nullptr ? std::nullopt : evaluate(unit, *parent.child(Field::value));
  }
  if (!parent.is(Kind::tuple)) return std::nullopt;
  const std::vector<const Node*> targets = parent.children();
  const Result whole_value = bound(unit, parent);
  if (!whole_value || !whole_value->is_sequence() || whole_value->items.size() != targets.size()) return std::nullopt;
  return whole_value->items[static_cast<std::size_t>(std::ranges::find(targets, &binder) - targets.begin())];
}

Result Evaluator::parameter(const Unit& unit, const Node& node) {
  const Node& function = *node.parent();
  const Node* callee = function.text() == "__init__" ? function.parent() : &function;
  std::size_t callers = 0;
  for (const Mention& mention : catalog_.mentions(callee)) {
    if (mention.node->field != Field::func || callee->contains(*mention.node)) continue;
    if (++callers > kMaxCallers) break;
    const Node& call = *mention.node->parent();
    const Signature& parameters = signature({&unit, callee});
    const std::vector<const Node*> positional = call.children(Field::args);
    const auto index =
        static_cast<std::size_t>(std::ranges::find(parameters, node.text(), &Parameter::name) - parameters.begin());
    const Node* given = syntax::keyword_argument(call, node.text());
    if (given == nullptr && node.field == Field::args && index < positional.size()) given = positional[index];
    if (given == nullptr && node.child(Field::default_value) != nullptr) break;
    if (Result value = given == nullptr ? std::nullopt : evaluate(*mention.unit, *given)) return value;
  }
  const Node* fallback = node.child(Field::default_value);
  return fallback == nullptr ? std::nullopt : evaluate(unit, *fallback);
}

Result Evaluator::subscript(const Unit& unit, const Node& expression) {
  const Result owner = evaluate(unit, *expression.child(Field::value));
  if (!owner || owner->items.empty() || expression.child(Field::slice)->is(Kind::slice)) return std::nullopt;
  // An index that is not known, such as a loop's, is taken for the first.
  const Result index = evaluate(unit, *expression.child(Field::slice));
  if (owner->is(Sort::Dict)) {
    const Value* item = index ? owner->find(index->text) : &owner->items.front();
    return item == nullptr ? std::nullopt : Result(*item);
  }
  const std::int64_t size = std::ssize(owner->items);
  const std::int64_t at = index ? index->number : 0;
  if (!owner->is_sequence() || at >= size || at < -size) return std::nullopt;
  return owner->items[static_cast<std::size_t>((at + size) % size)];
}

Result Evaluator::called(const Unit& unit, const Node& expression) {
  const Node& callee = *expression.child(Field::func);
  const Result function = evaluate(unit, callee);
  if (!function && callee.is(Kind::attribute))
    return after_method(evaluate(unit, *callee.child(Field::value)), callee.text());
  if (function && function->is(Sort::Symbol) && function->definition.node != nullptr) {
    const bool is_class = function->definition.node->is(Kind::class_def);
    const bool is_factory = !is_class && builds_modules(function->definition);
    Result made = is_class || is_factory ? arguments(unit, expression, signature(function->definition))
                                         : all_arguments(unit, expression);
    if (!made || (!is_class && syntax::free_names(*function->definition.node).contains("open"))) return std::nullopt;
    made->definition = function->definition;
    // A helper such as pair(x) mostly returns its argument, and a task reads better with the value than the call.
    const bool makes_object = is_class || is_factory || std::isupper(function->definition.node->text().front()) != 0;
    return makes_object ? made : std::nullopt;
  }
  Result given = all_arguments(unit, expression);
  if (!given) return std::nullopt;
  if (!function) return builtin(callee.text(), *given);
  if (!function->is(Sort::Symbol)) return std::nullopt;
  if ((function->text == "torch.autograd.Variable" || function->text == "copy.deepcopy") && !given->items.empty())
    return given->items.front();
  if (function->text.starts_with("torch.") && !function->text.starts_with("torch.nn."))
    return made_tensor(function->text, *given);
  given->text = function->text;
  return given;
}

Result Evaluator::all_arguments(const Unit& unit, const Node& expression) {
  Value given = arguments(unit, expression, {});
  const auto known = static_cast<std::size_t>(std::ranges::count(given.keys, ""));
  return known < expression.children(Field::args).size() ? std::nullopt : Result(std::move(given));
}

Value Evaluator::arguments(const Unit& unit, const Node& call, const Signature& signature) {
  Value given{.sort = Sort::Call};
  std::size_t position = 0;
  for (const Node* argument : call.children(Field::args)) {
    const bool spreads = argument->is(Kind::starred);
    const Result value = evaluate(unit, spreads ? *argument->child(Field::value) : *argument);
    const bool has_name = position < signature.size() && signature[position].passing == Parameter::Passing::Ordinary &&
                          !signature[position].positional_only && !spreads;
    if (!value && !has_name) break;
    if (value && !spreads) given.set(has_name ? signature[position].name : "", *value);
    for (const Value& item : spreads ? value->items : Values()) given.set("", item);
    position = spreads ? signature.size() : position + 1;
  }
  for (const Node* keyword : call.children(Field::keywords)) {
    const Result value = evaluate(unit, *keyword->child(Field::value));
    if (value && !keyword->text().empty()) given.set(keyword->text(), *value);
    if (!value || !keyword->text().empty() || !value->is(Sort::Dict)) continue;
    for (std::size_t index = 0; index < value->keys.size(); ++index) given.set(value->keys[index], value->items[index]);
  }
  return given;
}

}  // namespace kettlecorn::mine
