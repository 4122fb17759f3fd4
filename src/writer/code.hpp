// A small tree of Python, for kernels and their launchers. Expressions simplify as they are built.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace kettlecorn::writer {

// Variables get their names when a whole function is printed.
struct Variable {
  std::string wish;          // empty for a value that is better written where it is used
  std::string alternative;   // for when the wish is taken, or there is none and it needs a name
  int depth = 0;             // how many loops enclose its definition
  bool is_constant = false;  // a tl.constexpr
  bool is_updated = false;   // it is assigned more than once
  std::string last_resort;   // for when the alternative is taken too
};

class Expr {
 public:
  enum class Kind {
    Atom,       // text
    Variable,   // variable
    Unary,      // text, and one operand
    Binary,     // likewise, and two
    Call,       // text(operands)
    Member,     // the first operand and then text, such as ".shape[0]"
    Method,     // first.text(the rest)
    Keyword,    // text=operand
    Tuple,      // of the operands
    Tuned,      // its operand: a choice of the schedule, which does not make two launchers differ
    List,       // of the operands
    Slice,      // first:second
    Subscript,  // first[second]
  };

  Expr() = default;
  Expr(int64_t number);                        // NOLINT(google-explicit-constructor)
  Expr(int number) : Expr(int64_t{number}) {}  // NOLINT(google-explicit-constructor)
  explicit Expr(std::shared_ptr<Variable> variable);
  Expr(Kind kind, std::string text, std::vector<Expr> operands = {});

  explicit operator bool() const { return node_ != nullptr; }
  bool is(Kind wanted) const { return node_ != nullptr && node_->kind == wanted; }
  bool is_atom(std::string_view wanted) const { return is(Kind::Atom) && text() == wanted; }
  Kind kind() const { return node_->kind; }
  const std::string& text() const { return node_->text; }
  const std::vector<Expr>& operands() const { return node_->operands; }
  Variable* variable() const { return node_->variable.get(); }
  // Equal for expressions with the same structure and the same variables.
  const std::string& key() const { return node_->key; }
  int depth() const;

  Expr member(std::string suffix) const { return {Kind::Member, std::move(suffix), {*this}}; }
  Expr method(std::string name, std::vector<Expr> arguments = {}) const;
  Expr operator[](const Expr& index) const { return {Kind::Subscript, "", {*this, index}}; }

  void for_each_variable(const std::function<void(Variable*)>& visit) const;
  // With the variables for which `replacement` gives something replaced.
  Expr substitute(const std::function<Expr(Variable*)>& replacement) const;

 private:
  struct Node {
    Kind kind;
    std::string text;
    std::vector<Expr> operands;
    std::shared_ptr<Variable> variable;
    std::string key;
  };
  std::shared_ptr<const Node> node_;
};

Expr new_variable(std::string wish, std::string alternative = {});
Expr new_constant(std::string name);
Expr atom(std::string text);
Expr call(std::string function, std::vector<Expr> arguments);
Expr keyword(std::string name, const Expr& value);
Expr tuple(std::vector<Expr> items);
Expr list(std::vector<Expr> items);
Expr tuned(const Expr& value);
Expr unary(std::string op, const Expr& operand);
// An empty operand is left out, so that sums, products and masks can be built up from nothing.
Expr binary(std::string op, const Expr& left, const Expr& right);

inline Expr operator+(const Expr& left, const Expr& right) { return binary("+", left, right); }
inline Expr operator-(const Expr& left, const Expr& right) { return binary("-", left, right); }
inline Expr operator*(const Expr& left, const Expr& right) { return binary("*", left, right); }
inline Expr operator/(const Expr& left, const Expr& right) { return binary("/", left, right); }
inline Expr operator%(const Expr& left, const Expr& right) { return binary("%", left, right); }
inline Expr operator&(const Expr& left, const Expr& right) { return binary("&", left, right); }
inline Expr quotient(const Expr& left, const Expr& right) { return binary("//", left, right); }
inline Expr below(const Expr& left, const Expr& right) { return binary("<", left, right); }
inline Expr equal(const Expr& left, const Expr& right) { return binary("==", left, right); }

struct Statement {
  enum class Kind {
    Assign,   // target = value; the target may be a tuple
    Update,   // target op= value, or target = value without an operator
    Effect,   // a store or a launch
    Assert,   // value
    Return,   // value
    Loop,     // for target in value: body
    If,       // value: body, which defines no variables
    Comment,  // text; with none, a blank line
  };
  Kind kind;
  Expr target;
  Expr value;
  std::string text;
  std::vector<Statement> body;
};

struct Function {
  std::vector<Expr> parameters;  // variables
  std::vector<Statement> body;
};

// The statements of one function, as it is built.
class Body {
 public:
  // A variable that holds `value`, defined outside every loop that it does not depend on. Equal values share one.
  Expr let(std::string wish, const Expr& value, std::string alternative = {});
  // A variable that update() may change.
  Expr declare(std::string wish, const Expr& value);
  void update(const Expr& variable, std::string op, const Expr& value);
  // A variable of its own at this point, even if an equal value is known.
  Expr assign(std::string wish, const Expr& value);
  void add(Statement statement) { blocks_.back().statements.push_back(std::move(statement)); }
  void comment(std::string text) { add({.kind = Statement::Kind::Comment, .text = std::move(text)}); }
  void update_if(const Expr& condition, const Expr& variable, const Expr& value);
  void blank_line() { comment(""); }

  // Returns the loop's variable.
  Expr open_loop(std::string wish, const Expr& range);
  void close_loop();
  int depth() const { return static_cast<int>(blocks_.size()) - 1; }

  const std::vector<Statement>& statements() const { return blocks_.front().statements; }

 private:
  struct Block {
    Statement loop{Statement::Kind::Loop};
    std::vector<Statement> statements;
    std::vector<std::pair<std::string, Expr>> known;  // the variables of let(), by their values' keys
  };
  Expr define(int depth, std::string wish, const Expr& value, bool may_move_up = false);

  std::vector<Block> blocks_{1};
};

}  // namespace kettlecorn::writer
