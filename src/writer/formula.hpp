// Gives an operation its terms, by reading the operator's formula with the call's arguments.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "writer/graph.hpp"
#include "writer/operator_table.hpp"

namespace kettlecorn::writer {

using Operand = std::variant<HostValue, TermPtr>;

using Scope = std::map<std::string, Operand>;

struct AppliedFormula {
  const syntax::Node* node = nullptr;
  Scope scope;  // at its end
};

struct Operands {
  std::vector<Operand> positional;
  std::map<std::string, Operand> keywords;
};

// The calls at one place in the task disagree about a condition, so that place must become two.
struct Disagreement {
  Expr condition;
};

HostValue literal_value(Graph& graph, std::string text);
// The shape with the most axes among tensors, each at its largest.
Shape largest_shape(const Observed& tensors);
bool is_float_type(const std::string& dtype);

// What formulas and their primitives work on. Methods throw Unwritable or Disagreement.
class Evaluation {
 public:
  Evaluation(const Trace& trace, const OperatorTable& table, Graph& graph, Operation& operation)
      : graph(graph), operation(operation), trace_(trace), table_(table) {}

  // With a layer, parameters that are not given come from its attributes.
  Operand apply(const syntax::Node& formula, const Operands& operands, const HostValue* layer = nullptr);

  // By a function of operators/gradients.py. A parameter that has no gradient gets null.
  std::vector<TermPtr> gradients(const syntax::Node& rule, Scope scope);

  TermPtr term(const Operand& operand);
  TermPtr pointwise(std::string op, const std::vector<Operand>& operands);
  const HostValue& host(const Operand& operand) const;
  // The literal that it was in every call, which the launcher then checks.
  std::string assume(const Operand& operand);
  // Whether `holds` was true of its values. The launcher checks `condition`, or else `opposite`.
  bool decide(const HostValue& value, const std::function<bool(const Value&)>& holds, const Expr& condition,
              const Expr& opposite);

  Graph& graph;
  Operation& operation;
  Axes reduced_axes;  // of the latest reduction

 private:
  // Returns the expression that is returned, if the block gets to one.
  const syntax::Node* run(const std::vector<const syntax::Node*>& block, Scope& scope);
  Operand evaluate(const syntax::Node& expression, const Scope& scope);
  Operand evaluate_call(const syntax::Node& call, const Scope& scope);
  bool test(const syntax::Node& condition, const Scope& scope);
  bool compare(const std::string& op, const Operand& left, const std::string& literal);
  std::optional<HostValue> attribute(const HostValue& layer, const std::string& name) const;

  const Trace& trace_;
  const OperatorTable& table_;
};

// In primitives.cpp. `name` starts with an underscore.
Operand apply_primitive(Evaluation& evaluation, const std::string& name, const Operands& operands);
// The integers in a literal such as "(2, -1)".
Shape integers_in(const std::string& literal);

}  // namespace kettlecorn::writer
