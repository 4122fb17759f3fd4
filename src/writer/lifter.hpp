// Reads statements into a graph. What computes on the inputs becomes operations, and the rest their arguments.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "writer/formula.hpp"
#include "writer/source_edits.hpp"

namespace kettlecorn::writer {

class Lifter {
 public:
  // An operator that needs the task changed first leaves that change in `edits`, and the graph is then of no use.
  // Outside statements there is nowhere to put an assertion, so a dropout stays as it is.
  Lifter(const OperatorTable& table, SourceEdits& edits, bool has_statements)
      : table_(table), trace_(edits.trace), edits_(edits), has_statements_(has_statements) {}

  void add_statement(const syntax::Node& statement);
  // Code that stays Python, apart from the operations in it.
  void scan(const syntax::Node& node);

  Graph graph;
  std::map<std::string, size_t> variables;             // the operation whose result each holds at this point
  std::map<const syntax::Node*, size_t> reads;         // the names that stand for an operation's result
  std::map<const syntax::Node*, std::string> renamed;  // names, of which only `dtype` or `device` is read
  std::vector<const syntax::Node*> lazy;               // expressions with work that need graphs of their own

 private:
  struct Callee {
    std::string name;
    const syntax::Node* call = nullptr;      // null for an operator
    const syntax::Node* receiver = nullptr;  // of a method
    const syntax::Node* layer = nullptr;

    // A function that the model was given, or chose.
    bool is_chosen() const;
  };

  std::optional<Callee> callee_of(const syntax::Node& node) const;
  const syntax::Node* formula_of(const Callee& callee) const;
  bool is_operation(const syntax::Node& node, bool is_operand) const;
  std::optional<size_t> lift(const syntax::Node& node);
  Operand operand(const syntax::Node& node, Operation& user);
  HostValue argument(const syntax::Node& node, Operation& user);
  Operands operands(const syntax::Node& node, const Callee& callee, Operation& operation);
  void evaluate(const syntax::Node& formula, const Callee& callee, const Operands& operands, Operation& operation);
  const syntax::Node* expansion_of(const Callee& callee) const;
  bool expand(const syntax::Node& node, const Callee& callee);
  void scan_name(const syntax::Node& name);
  const syntax::Node* unchanged_tensor(size_t operation, const std::string& dtype) const;
  std::string key_of(const syntax::Node& node) const;

  const OperatorTable& table_;
  const Trace& trace_;
  SourceEdits& edits_;
  bool has_statements_;
  size_t statement_ = 0;
  std::map<std::string, int> versions_;  // how often each name has been bound
  std::map<std::string, size_t> arguments_;
};

}  // namespace kettlecorn::writer
