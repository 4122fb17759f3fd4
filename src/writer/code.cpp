#include "writer/code.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace kettlecorn::writer {
namespace {

std::optional<int64_t> integer_of(const Expr& expr) {
  if (!expr.is(Expr::Kind::Atom)) return std::nullopt;
  int64_t number = 0;
  const char* end = expr.text().data() + expr.text().size();
  const auto [stop, error] = std::from_chars(expr.text().data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

Expr folded(const std::string& op, const Expr& left, const Expr& right) {
  const auto a = integer_of(left);
  const auto b = integer_of(right);
  if (a && b && op == "+") return *a + *b;
  if (a && b && op == "-") return *a - *b;
  if (a && b && op == "*") return *a * *b;
  if (a && b && op == "//" && *a >= 0 && *b > 0) return *a / *b;
  if ((b == 0 && (op == "+" || op == "-")) || (b == 1 && (op == "*" || op == "//"))) return left;
  if ((a == 0 && op == "+") || (a == 1 && op == "*")) return right;
  if (b && *b < 0 && (op == "+" || op == "-")) return binary(op == "+" ? "-" : "+", left, -*b);
  // (x - 1) + 1, as in the size of a convolution's output.
  if (b && (op == "+" || op == "-") && left.is(Expr::Kind::Binary) && (left.text() == "+" || left.text() == "-")) {
    if (const auto inner = integer_of(left.operands()[1])) {
      return left.operands()[0] + ((left.text() == "+" ? *inner : -*inner) + (op == "+" ? *b : -*b));
    }
  }
  return {};
}

}  // namespace

Expr::Expr(int64_t number) : Expr(Kind::Atom, std::to_string(number)) {}

Expr::Expr(std::shared_ptr<Variable> variable) {
  std::string key = fmt::format("${}", fmt::ptr(variable.get()));
  node_ = std::make_shared<Node>(Node{Kind::Variable, "", {}, std::move(variable), std::move(key)});
}

Expr::Expr(Kind kind, std::string text, std::vector<Expr> operands) {
  std::string key = fmt::format("{}{}(", static_cast<int>(kind), text);
  for (const Expr& operand : operands) key += operand.key() + ",";
  node_ = std::make_shared<Node>(Node{kind, std::move(text), std::move(operands), nullptr, key + ")"});
}

int Expr::depth() const {
  int deepest = 0;
  for_each_variable([&](const Variable* variable) { deepest = std::max(deepest, variable->depth); });
  return deepest;
}

Expr Expr::method(std::string name, std::vector<Expr> arguments) const {
  std::erase_if(arguments, [](const Expr& argument) { return !argument; });
  arguments.insert(arguments.begin(), *this);
  return {Kind::Method, std::move(name), std::move(arguments)};
}

void Expr::for_each_variable(const std::function<void(Variable*)>& visit) const {
  if (!*this) return;
  if (is(Kind::Variable)) visit(variable());
  for (const Expr& operand : operands()) operand.for_each_variable(visit);
}

Expr Expr::substitute(const std::function<Expr(Variable*)>& replacement) const {
  if (is(Kind::Variable)) {
    const Expr other = replacement(variable());
    return other ? other : *this;
  }
  if (!*this || operands().empty()) return *this;
  std::vector<Expr> replaced;
  replaced.reserve(operands().size());
  for (const Expr& operand : operands()) replaced.push_back(operand.substitute(replacement));
  return {kind(), text(), std::move(replaced)};
}

Expr new_variable(std::string wish, std::string alternative) {
  return Expr(std::make_shared<Variable>(Variable{std::move(wish), std::move(alternative)}));
}

Expr new_constant(std::string name) {
  return Expr(std::make_shared<Variable>(Variable{.wish = std::move(name), .is_constant = true}));
}

Expr atom(std::string text) { return {Expr::Kind::Atom, std::move(text)}; }

Expr call(std::string function, std::vector<Expr> arguments) {
  std::erase_if(arguments, [](const Expr& argument) { return !argument; });
  return {Expr::Kind::Call, std::move(function), std::move(arguments)};
}

Expr keyword(std::string name, const Expr& value) {
  return value ? Expr(Expr::Kind::Keyword, std::move(name), {value}) : Expr();
}

Expr tuple(std::vector<Expr> items) { return {Expr::Kind::Tuple, "", std::move(items)}; }

Expr list(std::vector<Expr> items) { return {Expr::Kind::List, "", std::move(items)}; }

Expr tuned(const Expr& value) { return {Expr::Kind::Tuned, "", {value}}; }

Expr unary(std::string op, const Expr& operand) {
  if (op == "-" && operand.is(Expr::Kind::Atom)) {
    return atom(operand.text().starts_with('-') ? operand.text().substr(1) : "-" + operand.text());
  }
  return {Expr::Kind::Unary, std::move(op), {operand}};
}

Expr binary(std::string op, const Expr& left, const Expr& right) {
  if (!left || !right) return left ? left : right;
  if (Expr simpler = folded(op, left, right)) return simpler;
  return {Expr::Kind::Binary, std::move(op), {left, right}};
}

Expr Body::define(int depth, std::string wish, const Expr& value, bool may_move_up) {
  Expr variable = new_variable(std::move(wish));
  variable.variable()->depth = depth;
  std::vector<Statement>& block = blocks_[depth].statements;
  // A loop's accumulators, and the comments on them, stay next to it.
  const auto is_accumulator = [](const Statement& statement) {
    return statement.kind == Statement::Kind::Assign && statement.target.is(Expr::Kind::Variable) &&
           statement.target.variable()->is_updated;
  };
  auto place = block.end();
  while (place != block.begin() && (is_accumulator(*(place - 1)) || (place - 1)->kind == Statement::Kind::Comment))
    --place;
  if (!may_move_up || std::none_of(place, block.end(), is_accumulator)) place = block.end();
  block.insert(place, {Statement::Kind::Assign, variable, value});
  return variable;
}

Expr Body::let(std::string wish, const Expr& value, std::string alternative) {
  if (value.is(Expr::Kind::Atom)) return value;
  Expr variable = value.is(Expr::Kind::Variable) ? value : Expr();
  const int depth = value.depth();
  for (const auto& [key, known] : blocks_[depth].known) {
    if (key == value.key()) variable = known;
  }
  if (!variable) {
    variable = define(depth, "", value, true);
    blocks_[depth].known.emplace_back(value.key(), variable);
  }
  if (variable.variable()->wish.empty()) variable.variable()->wish = std::move(wish);
  if (variable.variable()->alternative.empty()) variable.variable()->alternative = std::move(alternative);
  return variable;
}

Expr Body::declare(std::string wish, const Expr& value) {
  Expr variable = define(depth(), std::move(wish), value);
  variable.variable()->is_updated = true;
  return variable;
}

Expr Body::assign(std::string wish, const Expr& value) { return define(depth(), std::move(wish), value); }

void Body::update(const Expr& variable, std::string op, const Expr& value) {
  add({Statement::Kind::Update, variable, value, std::move(op)});
}

void Body::update_if(const Expr& condition, const Expr& variable, const Expr& value) {
  add({.kind = Statement::Kind::If, .value = condition, .body = {{Statement::Kind::Update, variable, value}}});
}

Expr Body::open_loop(std::string wish, const Expr& range) {
  Expr variable = new_variable(std::move(wish));
  blocks_.push_back({{Statement::Kind::Loop, variable, range}});
  variable.variable()->depth = depth();
  return variable;
}

void Body::close_loop() {
  Statement loop = std::move(blocks_.back().loop);
  loop.body = std::move(blocks_.back().statements);
  blocks_.pop_back();
  add(std::move(loop));
}

}  // namespace kettlecorn::writer
