// Writes a short helper of the task out where it is called, so that its work can share a kernel with the caller's.
#include <algorithm>
#include <map>
#include <optional>

#include "syntax/docstrings.hpp"
#include "syntax/scopes.hpp"
#include "writer/print.hpp"
#include "writer/source_edits.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

// Null unless the call can mean only one function, in which every free name means what it does at the call.
const Node* helper_of(const syntax::Tree& task, const Node& call) {
  const Node& callee = *call.child(Field::func);
  const bool is_method = syntax::dotted_name(callee) == "self." + callee.text();
  const Node* owner = is_method ? call.enclosing(Kind::class_def) : &task.root();
  if (owner == nullptr || (!is_method && !callee.is(Kind::name))) return nullptr;
  const auto binds_it = [&](const Node& node) {
    return (node.stores || node.is(Kind::function_def) || node.is(Kind::parameter)) && node.text() == callee.text();
  };
  const Node* helper = syntax::find_definition(*owner, callee.text());
  if (helper == nullptr || !helper->is(Kind::function_def) || helper->contains(call) ||
      helper->child(Field::decorator_list) != nullptr || std::ranges::count_if(task.root().walk(), binds_it) != 1) {
    return nullptr;
  }
  const auto is_hidden = [&](const std::string& name) { return syntax::scope_of(name, call) != nullptr; };
  return std::ranges::any_of(syntax::free_names(*helper), is_hidden) ? nullptr : helper;
}

bool is_too_intricate(const Node& node) {
  const bool changes_a_tensor = node.is(Kind::attribute) && node.text().ends_with('_');
  return changes_a_tensor || node.is(Kind::lambda) || node.is(Kind::comprehension) || node.is(Kind::named_expr) ||
         node.is(Kind::starred) || node.is(Kind::f_string) || node.is(Kind::keyword, "inplace");
}

class Substitution {
 public:
  Substitution(const Trace& trace, const Node& helper) : trace_(trace), helper_(helper) {}

  // False if the helper has the name already, or would evaluate `value` twice at a cost.
  bool bind(const Node& name, const Node& value, const std::string& text) {
    const auto reads_it = [&](const Node& node) { return node.is(Kind::name, name.text()) && !node.stores; };
    if (!may_repeat(value)) {
      if (std::ranges::count_if(helper_.walk(), reads_it) != 1) return false;
      costly_.insert(name.text());
    }
    return texts_.emplace(name.text(), text).second;
  }

  std::string text_of(const Node& expression) const {
    syntax::Edits edits(trace_.task());
    for (const Node& node : expression.walk()) {
      if (node.is(Kind::name) && texts_.contains(node.text())) edits.replace(node.span, texts_.at(node.text()));
    }
    return as_operand(expression, edits.apply(expression.span));
  }

  bool bind(const Node& statement) {
    const std::vector<const Node*> targets = statement.children(Field::targets);
    if (!statement.is(Kind::assign) || targets.size() != 1) return false;
    const Node& value = *statement.child(Field::value);
    if (targets[0]->is(Kind::name)) return bind(*targets[0], value, text_of(value));
    const std::vector<const Node*> names = targets[0]->children(Field::elts);
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string item =
          value.is(Kind::tuple) ? text_of(*value.children().at(i)) : text_of(value) + "[" + std::to_string(i) + "]";
      if (!names[i]->is(Kind::name) || !may_repeat(value) || !bind(*names[i], value, item)) return false;
    }
    return !names.empty();
  }

 private:
  bool may_repeat(const Node& value) const {
    const auto is_costly = [&](const Node& node) { return node.is(Kind::name) && costly_.contains(node.text()); };
    return !trace_.has_work_within(value) && is_repeatable(value) && std::ranges::none_of(value.walk(), is_costly);
  }

  const Trace& trace_;
  const Node& helper_;
  std::map<std::string, std::string> texts_;
  syntax::NameSet costly_;  // the names whose text may be evaluated only once
};

std::optional<std::string> as_expression(const SourceEdits& edits, const Node& helper, const Node& call) {
  std::vector<const Node*> parameters = syntax::parameters(helper);
  if (helper.parent()->is(Kind::class_def)) {
    if (parameters.empty() || parameters.front()->text() != "self") return {};
    parameters.erase(parameters.begin());
  }
  const std::vector<const Node*> arguments = call.children(Field::args);
  if (arguments.size() != parameters.size() || call.child(Field::keywords) != nullptr) return {};
  Substitution substitution(edits.trace, helper);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (parameters[i]->field != Field::args || arguments[i]->is(Kind::starred) ||
        !substitution.bind(*parameters[i], *arguments[i], edits.operand_text(*arguments[i]))) {
      return {};
    }
  }
  for (const Node* statement : helper.children(Field::body)) {
    const Node* value = statement->child(Field::value);
    if (value == nullptr || std::ranges::any_of(statement->walk(), is_too_intricate)) return {};
    if (statement->is(Kind::return_stmt)) return substitution.text_of(*value);
    if (!syntax::is_docstring(*statement) && !substitution.bind(*statement)) return {};
  }
  return {};
}

bool is_next_to_work(const Trace& trace, const Node& call) {
  for (const Node* outer = call.parent(); outer != &statement_of(call); outer = outer->parent()) {
    if (!trace.work(*outer).empty()) return true;
  }
  return trace.has_work_within(call);
}

}  // namespace

void inline_helper(SourceEdits& edits, const Node& call) {
  const Trace& trace = edits.trace;
  if (!all_are(trace.values(call), ValueKind::Tensor) || !trace.work(call).empty() || !is_next_to_work(trace, call))
    return;
  const Node* helper = helper_of(trace.task(), call);
  if (helper == nullptr || !trace.has_work_within(*helper)) return;
  const std::optional<std::string> text = as_expression(edits, *helper, call);
  if (text && text->size() <= kLineLength && text->find('\n') == std::string::npos) edits.replace(call.span, *text);
}

}  // namespace kettlecorn::writer
