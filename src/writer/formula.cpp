#include "writer/formula.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "util/text.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

constexpr std::string_view kInfinity = R"(float("inf"))";

std::optional<double> number_of(const std::string& literal) {
  if (literal == "True" || literal == "False") return literal == "True" ? 1 : 0;
  const std::string digits = literal.starts_with("float(") ? literal.substr(7, literal.size() - 9) : literal;
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  return !digits.empty() && *end == '\0' ? std::optional(number) : std::nullopt;
}

bool same_literal(const std::string& left, const std::string& right) {
  return replace_all(left, "'", "\"") == right || (number_of(left) && number_of(left) == number_of(right));
}

Shape broadcast(const std::vector<TermPtr>& operands) {
  Shape shape;
  for (const TermPtr& operand : operands) {
    if (operand->shape.size() > shape.size()) shape.insert(shape.begin(), operand->shape.size() - shape.size(), 1);
    std::transform(operand->shape.rbegin(), operand->shape.rend(), shape.rbegin(), shape.rbegin(),
                   [](int64_t a, int64_t b) { return std::max(a, b); });
  }
  return shape;
}

bool gives_float(const std::string& op, const std::vector<TermPtr>& operands) {
  static const syntax::NameSet logical = {"==", "!=", "<", "<=", ">", ">=", "&", "|", "~"};
  return !logical.contains(op) && (op == "/" || op == "float" || std::ranges::any_of(operands, &Term::is_float));
}

// PyTorch takes integers there too.
bool takes_only_floats(const std::string& op) {
  static const syntax::NameSet others = {"tl.where", "tl.maximum", "tl.minimum",     "tl.abs",
                                         "tl.floor", "tl.ceil",    "libdevice.rint", "libdevice.trunc"};
  return (op.starts_with("tl.") || op.starts_with("libdevice.")) && !others.contains(op);
}

}  // namespace

HostValue literal_value(Graph& graph, std::string text) {
  text = replace_all(text, "'", "\"");
  const ValueKind kind = text.starts_with('(') ? ValueKind::Sequence : ValueKind::Plain;
  return {.code = atom(text),
          .observed = {&graph.literals.emplace_back(Value{kind, text})},
          .is_literal = true,
          .is_certain = true};
}

Shape largest_shape(const Observed& tensors) {
  Shape largest;
  for (const Value* tensor : tensors) {
    if (tensor->shape.size() > largest.size()) largest = tensor->shape;
    if (tensor->shape.size() < largest.size()) continue;
    std::ranges::transform(largest, tensor->shape, largest.begin(),
                           [](int64_t a, int64_t b) { return std::max(a, b); });
  }
  return largest;
}

bool is_float_type(const std::string& dtype) { return contains(dtype, "float"); }

TermPtr Evaluation::term(const Operand& operand) {
  if (const auto* known = std::get_if<TermPtr>(&operand)) return *known;
  const auto& value = std::get<HostValue>(operand);
  const auto is_tensor = [](const Value& seen) { return seen.kind == ValueKind::Tensor; };
  if (std::ranges::none_of(value.observed, [&](const Value* seen) { return is_tensor(*seen); })) {
    const auto is_number = [](const Value* seen) { return number_of(seen->text).has_value(); };
    if (value.observed.empty() || !std::ranges::all_of(value.observed, is_number)) {
      throw Unwritable(fmt::format("`{}` of something that is no tensor or number", operation.name));
    }
    const bool is_float = value.observed.front()->text.find_first_of(".ef") != std::string::npos;
    return std::make_shared<Term>(
        Term{.kind = Term::Kind::Scalar, .host = value, .is_float = is_float, .name = value.name});
  }
  if (!all_are(value.observed, ValueKind::Tensor)) throw Disagreement{call("torch.is_tensor", {value.code})};
  const std::string& dtype = value.observed.front()->text;
  if (contains(dtype, "complex") || dtype == "torch.float64" || contains(dtype, "float8")) {
    throw Unwritable(fmt::format("`{}` of {}", operation.name, dtype));
  }
  TermPtr& tensor = graph.tensors[value.code.key()];
  if (!tensor) {
    tensor = std::make_shared<Term>(Term{.kind = Term::Kind::Tensor,
                                         .shape = largest_shape(value.observed),
                                         .host = value,
                                         .is_float = is_float_type(dtype),
                                         .name = value.name});
    if (std::ranges::count(tensor->shape, 0) > 0)
      throw Unwritable(fmt::format("`{}` of an empty tensor", operation.name));
  }
  return tensor;
}

TermPtr Evaluation::pointwise(std::string op, const std::vector<Operand>& operands) {
  Term result = {.op = std::move(op)};
  for (const Operand& operand : operands) result.operands.push_back(term(operand));
  for (TermPtr& operand : result.operands) {
    if (takes_only_floats(result.op) && !operand->is_float && operand->kind != Term::Kind::Scalar)
      operand = pointwise("float", {operand});
  }
  const auto is_one = [](const TermPtr& operand) { return operand->host.code.is_atom("1"); };
  if (result.op == "*" && is_one(result.operands[0])) return result.operands[1];
  if ((result.op == "*" || (result.op == "/" && result.operands[0]->is_float)) && is_one(result.operands[1])) {
    return result.operands[0];
  }
  // PyTorch's sum of two masks is true where both are, and Triton's wraps round to false.
  const bool gives_mask = !operation.observed.empty() && operation.observed.front()->text == "torch.bool";
  if (result.op == "+" && gives_mask && operation.name.starts_with("add")) result.op = "|";
  result.shape = broadcast(result.operands);
  result.is_float = gives_float(result.op, result.operands);
  return std::make_shared<Term>(std::move(result));
}

const HostValue& Evaluation::host(const Operand& operand) const {
  const auto* value = std::get_if<HostValue>(&operand);
  if (value == nullptr)
    throw Unwritable(fmt::format("`{}` with a setting that is computed from the inputs", operation.name));
  return *value;
}

bool Evaluation::decide(const HostValue& value, const std::function<bool(const Value&)>& holds, const Expr& condition,
                        const Expr& opposite) {
  const auto count = std::ranges::count_if(value.observed, [&](const Value* seen) { return holds(*seen); });
  if (count != 0 && count != std::ssize(value.observed))
    throw Disagreement{condition ? condition : unary("not ", opposite)};
  const Expr check = count != 0 ? condition : opposite;
  if (check && !value.is_certain) operation.checks.push_back(check);
  return count != 0;
}

std::string Evaluation::assume(const Operand& operand) {
  const HostValue& value = host(operand);
  if (value.observed.empty() || value.observed.front()->text.empty() || all_are(value.observed, ValueKind::Tensor)) {
    throw Unwritable(fmt::format("`{}` with a setting that is no plain value", operation.name));
  }
  const Value& first = *value.observed.front();
  const Expr code = first.kind == ValueKind::Sequence ? call("tuple", {value.code}) : value.code;
  const std::string literal = replace_all(first.text, "'", "\"");
  decide(value, [&](const Value& seen) { return seen.text == first.text; }, equal(code, atom(literal)), {});
  return literal;
}

bool Evaluation::compare(const std::string& op, const Operand& left, const std::string& literal) {
  if (std::holds_alternative<TermPtr>(left)) return op == "is not" || op == "!=";
  const HostValue& value = host(left);
  const Expr right = atom(literal);
  if (op == ">") {
    const auto is_above = [&](const Value& seen) { return number_of(seen.text) > number_of(literal); };
    return decide(value, is_above, binary(">", value.code, right), {});
  }
  const auto is_same = [&](const Value& seen) { return same_literal(seen.text, literal); };
  const bool is_identity = op.starts_with("is");
  // None raises by itself where something else is used. A value that differs from one literal is tested again or used.
  const bool needs_opposite = !is_identity && literal.starts_with('"');
  const size_t checks = operation.checks.size();
  const bool same = decide(value, is_same, binary(is_identity ? "is" : "==", value.code, right), {});
  if (!same && needs_opposite && !value.is_certain && checks == operation.checks.size()) assume(left);
  return same == (op == "is" || op == "==");
}

bool Evaluation::test(const Node& condition, const Scope& scope) {
  if (condition.is(Kind::unary_op, "not")) return !test(*condition.child(Field::operand), scope);
  if (condition.is(Kind::bool_op)) {
    const auto holds = [&](const Node* part) { return test(*part, scope); };
    const std::vector<const Node*> parts = condition.children(Field::values);
    return condition.text() == "and" ? std::ranges::all_of(parts, holds) : std::ranges::any_of(parts, holds);
  }
  if (condition.is(Kind::compare)) {
    const std::string literal = host(evaluate(*condition.child(Field::comparators), scope)).code.text();
    return compare(condition.text(), evaluate(*condition.child(Field::left), scope), literal);
  }
  const HostValue value = host(evaluate(condition, scope));
  const auto is_true = [](const Value& seen) { return seen.text != "None" && number_of(seen.text) != 0.0; };
  return decide(value, is_true, value.code, unary("not ", value.code));
}

std::optional<HostValue> Evaluation::attribute(const HostValue& layer, const std::string& name) const {
  HostValue value = {.code = layer.code.member("." + name), .name = name, .owner = layer.name};
  for (const Value* seen : layer.observed) {
    const auto found = seen->attributes.find(name);
    if (found == seen->attributes.end()) return std::nullopt;
    value.observed.push_back(&trace_.value(found->second));
  }
  const auto is_uncertain = [&](const std::string& parameter) {
    const bool is_state = name == "weight" || name == "bias" || name.starts_with("running_");
    const bool decides_state =
        parameter.ends_with("affine") || (name != "weight" && parameter == "track_running_stats");
    return parameter == name || (is_state && decides_state);
  };
  value.is_certain =
      layer.is_certain && name != "training" && std::ranges::none_of(layer.uncertain_parameters, is_uncertain);
  return value;
}

Operand Evaluation::evaluate_call(const Node& call, const Scope& scope) {
  const std::string callee = syntax::dotted_name(*call.child(Field::func));
  Operands operands;
  for (const Node* argument : call.children(Field::args)) operands.positional.push_back(evaluate(*argument, scope));
  for (const Node* keyword : call.children(Field::keywords)) {
    operands.keywords.emplace(keyword->text(), evaluate(*keyword->child(Field::value), scope));
  }
  if (callee.starts_with('_')) return apply_primitive(*this, callee, operands);
  if (contains(callee, ".")) return pointwise(callee, operands.positional);
  return apply(*table_.formula(callee), operands);
}

Operand Evaluation::evaluate(const Node& expression, const Scope& scope) {
  const auto part = [&](Field field) { return evaluate(*expression.child(field), scope); };
  switch (expression.kind) {
    case Kind::name:
      return expression.text() == "inf" ? literal_value(graph, std::string(kInfinity)) : scope.at(expression.text());
    case Kind::call:
      return evaluate_call(expression, scope);
    case Kind::bin_op:
      return pointwise(expression.text(), {part(Field::left), part(Field::right)});
    case Kind::compare:
      return pointwise(expression.text(), {part(Field::left), part(Field::comparators)});
    case Kind::unary_op: {
      const Operand operand = part(Field::operand);
      const auto* value = std::get_if<HostValue>(&operand);
      if (value == nullptr || !value->is_literal) return pointwise(expression.text(), {operand});
      return literal_value(graph,
                           value->code.text() == kInfinity ? R"(float("-inf"))" : unary("-", value->code).text());
    }
    default:
      return literal_value(graph, std::string(table_.source(expression)));
  }
}

const Node* Evaluation::run(const std::vector<const Node*>& block, Scope& scope) {
  for (const Node* statement : block) {
    if (statement->is(Kind::return_stmt)) return statement->child(Field::value);
    if (statement->is(Kind::assign)) {
      const std::string& name = statement->child(Field::targets)->text();
      Operand value = evaluate(*statement->child(Field::value), scope);
      const auto* made = std::get_if<TermPtr>(&value);
      if (made != nullptr && (*made)->name.empty() && !(*made)->operation && !scope.contains(name))
        (*made)->name = name;
      scope.insert_or_assign(name, std::move(value));
    } else if (const Node& condition = *statement->child(Field::test); statement->is(Kind::assert_stmt)) {
      if (test(condition, scope)) continue;
      throw Unwritable(fmt::format("`{}`, unless {}", operation.name, table_.source(condition)));
    } else if (const Node* result =
                   run(statement->children(test(condition, scope) ? Field::body : Field::orelse), scope)) {
      return result;
    }
  }
  return nullptr;
}

std::vector<TermPtr> Evaluation::gradients(const Node& rule, Scope scope) {
  const Node& returned = *run(rule.children(Field::body), scope);
  std::vector<TermPtr> found;
  for (const Node* part : returned.is(Kind::tuple) ? returned.children(Field::elts) : std::vector{&returned}) {
    found.push_back(part->is(Kind::none) ? nullptr : term(evaluate(*part, scope)));
  }
  return found;
}

Operand Evaluation::apply(const Node& formula, const Operands& operands, const HostValue* layer) {
  Scope scope = operands.keywords;
  const std::vector<const Node*> parameters = syntax::parameters(formula);
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = parameters[i]->text();
    const Node* fallback = parameters[i]->child(Field::default_value);
    if (i < operands.positional.size()) {
      scope.emplace(name, operands.positional[i]);
    } else if (const auto own = layer != nullptr ? attribute(*layer, name) : std::nullopt) {
      scope.emplace(name, *own);
    } else if (fallback != nullptr) {
      scope.emplace(name, evaluate(*fallback, {}));
    }
    const auto bound = scope.find(name);
    if (bound == scope.end()) throw Unwritable(fmt::format("`{}` without `{}`", operation.name, name));
    if (name == "inplace" && formula.text() != "dropout") {  // Only a model that was traced in place was judged so.
      const HostValue& flag = host(bound->second);
      const auto is_off = [](const Value* seen) { return seen->text == "False"; };
      if (!flag.is_certain && std::ranges::all_of(flag.observed, is_off))
        operation.checks.push_back(unary("not ", flag.code));
    }
    if (auto* value = std::get_if<HostValue>(&bound->second); value != nullptr && value->name.empty()) {
      const bool is_scalar = all_are(value->observed, ValueKind::Plain) && !value->is_literal;
      if (is_scalar) {
        value->name = name != "other" && name != "input" ? name
                      : operation.name == "mul"          ? "scale"
                      : operation.name == "div"          ? "divisor"
                                                         : "constant";
        if (value->code.is(Expr::Kind::Variable)) value->code.variable()->wish = value->name;
      }
    }
  }
  if (scope.size() > parameters.size() || operands.positional.size() > parameters.size()) {
    throw Unwritable(fmt::format("`{}` with these arguments", operation.name));
  }
  Operand result = evaluate(*run(formula.children(Field::body), scope), scope);
  if (!trace_.has_backward() || table_.gradient(formula.text()) == nullptr) return result;
  TermPtr marked = pointwise("", {result});
  marked->formula = std::make_shared<AppliedFormula>(AppliedFormula{&formula, std::move(scope)});
  return marked;
}

}  // namespace kettlecorn::writer
