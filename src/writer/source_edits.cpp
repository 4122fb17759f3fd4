#include "writer/source_edits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "syntax/docstrings.hpp"
#include "syntax/scopes.hpp"
#include "util/text.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

const Node& statement_of(const Node& node) {
  const Node* outer = &node;
  while (outer->kind < Kind::function_def || outer->kind > Kind::pass_stmt) outer = outer->parent();
  return *outer;
}

bool starts_its_line(const syntax::Tree& task, const Node& statement) {
  const size_t begin = statement.span.begin - syntax::indentation(task, statement).size();
  return begin == 0 || task.source()[begin - 1] == '\n';
}

bool is_lazy(const Node& inner, const Node& outer) {
  for (const Node* node = &inner; node != &outer; node = node->parent()) {
    const Kind kind = node->parent()->kind;
    if (kind == Kind::lambda || kind == Kind::comprehension || kind == Kind::if_exp || kind == Kind::bool_op)
      return true;
  }
  return false;
}

bool is_repeatable(const Node& expression) {
  static const syntax::NameSet methods = {"float", "size", "dim", "chunk", "split", "unbind", "unsqueeze"};
  return std::ranges::none_of(expression.walk(), [](const Node& node) {
    return node.is(Kind::call) && !methods.contains(node.child(Field::func)->text());
  });
}

uint32_t end_of_imports(const syntax::Tree& file) {
  uint32_t end = 0;
  for (const Node* statement : file.statements()) {
    if (!statement->is(Kind::import_stmt) && !statement->is(Kind::import_from) && !syntax::is_docstring(*statement))
      break;
    end = file.with_comments(*statement).end;
  }
  return end;
}

std::string as_operand(const Node& expression, const std::string& text) {
  const bool is_tight = expression.kind >= Kind::call && expression.kind <= Kind::none;
  return is_tight && !expression.is(Kind::tuple) ? text : "(" + text + ")";
}

void SourceEdits::replace(syntax::Span span, std::string text) {
  edits_.replace(span, std::move(text));
  is_empty_ = false;
}

void SourceEdits::replace_statement(const Node& statement, const std::vector<std::string>& lines) {
  replace(statement.span, join(lines, "\n" + syntax::indentation(trace.task(), statement)));
}

bool SourceEdits::assert_before(const Node& expression, const std::string& condition) {
  const Node& statement = statement_of(expression);
  if (is_lazy(expression, statement) || !starts_its_line(trace.task(), statement) ||
      statement.child(Field::body) != nullptr)
    return false;
  replace({statement.span.begin, statement.span.begin},
          fmt::format("assert {}\n{}", condition, syntax::indentation(trace.task(), statement)));
  return true;
}

void SourceEdits::split(const Node& expression, const std::vector<std::string>& conditions) {
  const Node& statement = statement_of(expression);
  const bool is_whole =
      (statement.is(Kind::assign) || statement.is(Kind::return_stmt)) && expression.parent() == &statement;
  if (!is_whole || !starts_its_line(trace.task(), statement)) {
    std::string chain;
    for (const std::string& condition : conditions) chain += fmt::format("{} if {} else ", text(expression), condition);
    return replace(expression.span, "(" + chain + text(expression) + ")");
  }
  std::vector<std::string> lines;
  for (const std::string& condition : conditions) {
    lines.push_back(fmt::format("{} {}:", lines.empty() ? "if" : "elif", condition));
    lines.push_back("    " + text(statement));
  }
  lines.insert(lines.end(), {"else:", "    " + text(statement)});
  replace_statement(statement, lines);
}

void SourceEdits::add_function(const syntax::Tree& file, const Node& function) {
  if (!added_.insert(&function).second) return;
  const std::string_view signature = split_lines(file.source(function)).front();
  for (const Node* statement : trace.task().statements()) {
    if (!syntax::bound_names(*statement).contains(function.text())) continue;
    if (trace.task().source(*statement).starts_with(signature)) return;
    throw Unwritable(fmt::format("`{}`, since the task has its own use for that name", function.text()));
  }
  for (const std::string& name : syntax::free_names(function)) {
    if (const Node* callee = syntax::find_definition(file.root(), name)) add_function(file, *callee);
  }
  const uint32_t place = end_of_imports(trace.task());
  replace({place, place}, fmt::format("\n\n\n{}\n", file.source(function)));
}

}  // namespace kettlecorn::writer
