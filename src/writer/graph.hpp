// The computation of a run of statements. An operation is one call or operator of the task, and its terms are what the
// operator table says that it computes.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "writer/code.hpp"
#include "writer/trace.hpp"

namespace kettlecorn::writer {

using Axes = std::vector<int>;

// A value that Python computes: an argument of a launcher, an attribute of one, or a literal.
struct HostValue {
  Expr code;
  Observed observed;
  bool is_literal = false;
  // What kind of value it is, and for a flag or an axis which, does not depend on the constructor's arguments.
  bool is_certain = false;
  std::vector<std::string> uncertain_parameters;  // of a certain layer: those that it was not given as literals
  std::string name;
  std::string owner;  // the name of the layer that has it as an attribute
};

struct AppliedFormula;
struct Term;
using TermPtr = std::shared_ptr<Term>;

struct Term {
  enum class Kind {
    Scalar,         // host
    Tensor,         // host
    Apply,          // op of the operands, which broadcast; with no op, its one operand
    Move,           // its operand's axis i is its own axes[i], or is squeezed out if that is -1
    Size,           // the number of elements along its operand's axes
    Position,       // the index along its own axes[0]
    Gather,         // the first operand, whose axis axes[0] is indexed by the second
    Repeat,         // each of its operand's slices along axes[0], several times over; options: repeats
    Concatenation,  // of its two operands along axes[0]
    Reduce,         // op over axes, which stay with a size of 1; options: groups
    Scan,           // op along axes[0]
    Softmax,        // the first operand, which is the softmax of the second along axes[0]
    Scatter,        // the third operand, with the first added where the second says along axes[0]
    Product,        // the sum over the last axes of its two operands, which have those beside its own
    Convolution,    // op: plain, grouped, transposed or grouped_transposed; the operands are the input and the weight
    Window,         // op over the neighbours along axes of the first operand
  };
  Kind kind = Kind::Apply;
  std::string op;
  std::vector<TermPtr> operands;
  Shape shape;  // the largest that was seen on each axis
  Axes axes;
  HostValue host;
  std::map<std::string, HostValue> options;
  bool is_float = true;
  bool fixes_rank = false;  // it counts axes from the front
  std::string name;
  std::optional<size_t> operation;  // whose result it is
  // For a backward pass:
  std::shared_ptr<const AppliedFormula> formula;  // whose result it is, if that has a gradient of its own
  bool stays_together = false;                    // with the reductions under it, in one kernel
  bool has_open_front = false;                    // a sum over the first axes, however many those are
  bool is_adjoint = false;                        // a window that runs backwards
};

inline TermPtr made(Term term) { return std::make_shared<Term>(std::move(term)); }

// An expression of the task that stays Python.
struct Argument {
  const syntax::Node* node = nullptr;
  Expr variable;
};

struct Operation {
  enum class Role {
    Computes,
    Optional,  // strict rules allow it in PyTorch: a cast, or arithmetic on weights
    Inactive,  // it returns its operand, as dropout does in evaluation mode
  };
  std::string name;
  Role role = Role::Computes;
  const syntax::Node* node = nullptr;
  TermPtr result;
  Observed observed;
  Expr variable;                  // what a launcher calls the result, if it is given it
  std::vector<size_t> inputs;     // operations
  std::vector<size_t> arguments;  // indices into Graph::arguments
  std::vector<Expr> checks;       // conditions on the arguments, which its terms assume
  size_t statement = 0;
  std::string target;        // the variable that its statement assigns it to, if it is that statement's whole value
  bool is_required = false;  // Python needs the result
  std::string stored_as;     // what its launcher calls the result, if not `out`
};

struct Graph {
  std::vector<Operation> operations;  // each after its inputs
  std::vector<Argument> arguments;
  std::map<std::string, TermPtr> tensors;  // the terms of kind Tensor, by their code's key
  std::deque<Value> literals;

  // Of a tensor in memory: an argument, or an operation's result.
  const Observed& observed(const Term& load) const {
    return load.kind == Term::Kind::Tensor ? load.host.observed : operations[load.operation.value()].observed;
  }
  const Expr& code(const Term& load) const {
    return load.kind == Term::Kind::Tensor ? load.host.code : operations[load.operation.value()].variable;
  }
};

}  // namespace kettlecorn::writer
