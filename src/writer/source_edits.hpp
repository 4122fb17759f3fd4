// Changes to a task that leave it plain PyTorch, and make it easier to write kernels for. It is traced again after
// them.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "syntax/edits.hpp"
#include "writer/operator_table.hpp"
#include "writer/trace.hpp"

namespace kettlecorn::writer {

// An expression's text in brackets, unless a method could be called on it as it is.
std::string as_operand(const syntax::Node& expression, const std::string& text);

// Make the changes inside a node before the change to it.
class SourceEdits {
 public:
  explicit SourceEdits(const Trace& trace) : trace(trace), edits_(trace.task()) {}

  std::string text(const syntax::Node& node) const { return edits_.apply(node.span); }
  std::string text(syntax::Span span) const { return edits_.apply(span); }
  std::string operand_text(const syntax::Node& node) const { return as_operand(node, text(node)); }
  void replace(syntax::Span span, std::string text);
  // Lines after the first are indented like the statement.
  void replace_statement(const syntax::Node& statement, const std::vector<std::string>& lines);
  // Puts an assertion before the expression's statement. False if it would not always be reached with the expression.
  bool assert_before(const syntax::Node& expression, const std::string& condition);
  // Makes a copy of the expression for each condition and one for none of them, so that each sees one kind of call.
  void split(const syntax::Node& expression, const std::vector<std::string>& conditions);
  // Adds a function of operators/expansions.py and those that it calls, unless the task has them.
  void add_function(const syntax::Tree& file, const syntax::Node& function);

  bool empty() const { return is_empty_; }
  std::string apply() const { return edits_.apply(); }

  const Trace& trace;
  std::string expansion;  // the latest function of operators/expansions.py that took the place of a call

 private:
  syntax::Edits edits_;
  std::set<const syntax::Node*> added_;
  bool is_empty_ = true;
};

// The innermost statement that holds the node.
const syntax::Node& statement_of(const syntax::Node& node);
bool starts_its_line(const syntax::Tree& task, const syntax::Node& statement);
// Whether running `outer` may evaluate `inner` later, several times or not at all.
bool is_lazy(const syntax::Node& inner, const syntax::Node& outer);
// Whether it calls nothing but a tensor's views and casts, so that evaluating it again gives the same.
bool is_repeatable(const syntax::Node& expression);
// Where the imports that the file starts with end.
uint32_t end_of_imports(const syntax::Tree& file);

// Turns in-place arithmetic into assignments, branches that were never taken into assertions, an nn.Sequential into
// calls of its layers, a short helper into its formula, and a call that reaches layers of several classes into one
// call for each.
void simplify(SourceEdits& edits, const OperatorTable& table);
// The parts of simplify() that have files of their own.
void prune_branches(SourceEdits& edits, const syntax::Node& if_statement);
void unroll_sequential(SourceEdits& edits, const syntax::Node& call);
void inline_helper(SourceEdits& edits, const syntax::Node& call);
// Whether it made a change.
bool simplify_masking(SourceEdits& edits, const OperatorTable& table, const syntax::Node& node);

}  // namespace kettlecorn::writer
