#include "writer/in_place.hpp"

#include <algorithm>

#include "syntax/scopes.hpp"
#include "util/text.hpp"
#include "writer/source_edits.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

// The tensor that a call works on: a method's own, or else the first argument.
const Node* subject_of(const Trace& trace, const Node& call) {
  const Node& callee = *call.child(Field::func);
  return all_are(trace.values(callee), ValueKind::Method) ? callee.child(Field::value) : call.child(Field::args);
}

bool makes_tensor(const Trace& trace, const Node& call) {
  static const syntax::NameSet makers = {"clone", "cat", "stack", "repeat", "tensor", "zeros", "ones", "full", "empty"};
  const std::string name = replace_all(replace_all(call.child(Field::func)->text(), "new_", ""), "_like", "");
  return makers.contains(name) || all_are(trace.values(*call.child(Field::func)), ValueKind::Module);
}

// Where the variable was last bound above this use of it. Null for a parameter.
const Node* latest_binding(const Node& name) {
  const Node* function = name.enclosing(Kind::function_def);
  if (function == nullptr) return nullptr;
  const Node* binding = nullptr;
  for (const Node& node : function->walk()) {
    if (node.span.begin >= statement_of(name).span.begin) break;
    if (node.stores && node.is(Kind::name, name.text()) && !node.parent()->is(Kind::aug_assign)) binding = &node;
  }
  return binding;
}

// Null too if it was given a part of a value.
const Node* latest_value(const Node& name) {
  const Node* binding = latest_binding(name);
  const bool is_whole = binding != nullptr && binding->parent()->is(Kind::assign) &&
                        binding->parent()->children(Field::targets).size() == 1;
  return is_whole ? binding->parent()->child(Field::value) : nullptr;
}

bool is_read_later(const Node& name) {
  const Node& statement = statement_of(name);
  const Node* function = name.enclosing(Kind::function_def);
  if (function == nullptr) return true;
  const Node* target = statement.child(Field::targets);
  if (target != nullptr && target->is(Kind::name, name.text())) return false;
  return std::ranges::any_of(function->walk(), [&](const Node& node) {
    return node.is(Kind::name, name.text()) && !node.stores && node.span.begin > name.span.begin;
  });
}

// Whether the expression may be the variable's tensor, a view of it, or a container that holds one.
bool may_share(const Node& expression, const std::string& name) {
  static const syntax::NameSet views = {"T",       "chunk",     "contiguous", "data",       "detach",  "diagonal",
                                        "expand",  "expand_as", "flatten",    "float",      "movedim", "narrow",
                                        "permute", "rearrange", "reshape",    "reshape_as", "select",  "split",
                                        "squeeze", "t",         "to",         "transpose",  "type",    "type_as",
                                        "unbind",  "unflatten", "unfold",     "unsqueeze",  "view",    "view_as"};
  const auto shares = [&](const Node* part) { return part != nullptr && may_share(*part, name); };
  if (expression.is(Kind::name)) return expression.text() == name;
  if (expression.is(Kind::subscript)) return shares(expression.child(Field::value));
  if (expression.is(Kind::attribute))
    return views.contains(expression.text()) && shares(expression.child(Field::value));
  if (expression.is(Kind::call)) {
    const Node* callee = expression.child(Field::func);
    return views.contains(callee->text()) && (shares(callee) || shares(expression.child(Field::args)));
  }
  const bool is_container = expression.is(Kind::list) || expression.is(Kind::tuple) || expression.is(Kind::dict);
  return (is_container || expression.is(Kind::if_exp)) && std::ranges::any_of(expression.children(), shares);
}

}  // namespace

bool may_have_alias(const Node& statement, const Node& target) {
  const Node* function = statement.enclosing(Kind::function_def);
  if (function == nullptr || !target.is(Kind::name)) return false;
  syntax::NameSet aliases;
  for (const Node& node : function->walk()) {
    if (node.span.begin >= statement.span.end && node.is(Kind::name) && !node.stores && aliases.contains(node.text()))
      return true;
    if (node.is(Kind::attribute, "append") && node.span.begin < statement.span.begin) {
      const Node* added = node.parent()->child(Field::args);
      const Node* list = syntax::root_name(node);
      if (added != nullptr && list != nullptr && may_share(*added, target.text())) aliases.insert(list->text());
    }
    if (!node.is(Kind::assign) || node.span.begin > statement.span.begin) continue;
    const Node& left = *node.child(Field::targets);
    const Node& right = *node.child(Field::value);
    if (left.is(Kind::name, target.text()) && node.parent()->contains(statement)) aliases.clear();
    if (left.is(Kind::name, target.text()) && right.is(Kind::name) && right.text() != target.text())
      aliases.insert(right.text());
    if (!may_share(right, target.text())) continue;
    for (const Node& part : left.walk()) {
      if (part.is(Kind::name) && part.text() != target.text()) aliases.insert(part.text());
    }
  }
  return false;
}

bool is_private_tensor(const Trace& trace, const Node& expression) {
  if (expression.is(Kind::name)) {
    const Node* value = latest_value(expression);
    return value != nullptr && !may_have_alias(statement_of(expression), expression) &&
           is_private_tensor(trace, *value);
  }
  if (!expression.is(Kind::call))
    return !expression.is(Kind::attribute) && !expression.is(Kind::subscript) && !expression.is(Kind::if_exp);
  const std::string work = trace.work(expression);
  if (!work.ends_with('_') && (!work.empty() || makes_tensor(trace, expression))) return true;
  const Node* subject = subject_of(trace, expression);
  if (subject == nullptr) return false;
  // A view is as private as a tensor that has no name at all.
  const bool may_be_private = !work.empty() || (subject->field != Field::args && !subject->is(Kind::name));
  return may_be_private && is_private_tensor(trace, *subject);
}

bool is_part_of_another(const Node& expression) {
  const Node* value = &expression;
  if (expression.is(Kind::name)) {
    const Node* binding = latest_binding(expression);
    if (binding == nullptr) return false;
    const Node& statement = statement_of(*binding);
    value = statement.child(statement.is(Kind::for_stmt) ? Field::iter : Field::value);
  }
  return value != nullptr && std::ranges::any_of(value->walk(), [&](const Node& node) {
           return node.is(Kind::name) && !expression.is(Kind::name, node.text()) && may_share(*value, node.text());
         });
}

const Node* written_tensor(const Trace& trace, const Node& call) {
  const auto writes = [](const Node* node) {
    const std::string name = node != nullptr && node->is(Kind::call) ? node->child(Field::func)->text() : "";
    return name.ends_with('_') && !name.starts_with('_');
  };
  const Node* outer = call.parent()->field == Field::func ? call.parent()->parent() : call.parent();
  const bool is_inner =
      writes(outer) && (subject_of(trace, *outer) == &call || outer->child(Field::func)->text() == "copy_");
  if (!writes(&call) || is_inner) return nullptr;
  const Node* tensor = &call;
  while (writes(tensor)) tensor = subject_of(trace, *tensor);
  return tensor;
}

bool may_show_its_write(const Trace& trace, const Node& node) {
  if (!trace.work(node).ends_with('_')) return false;
  if (node.is(Kind::aug_assign)) {
    const Node& target = *node.child(Field::target);
    return !target.is(Kind::subscript) && !is_private_tensor(trace, target);
  }
  const Node* subject = node.is(Kind::call) ? subject_of(trace, node) : nullptr;
  if (subject == nullptr) return false;
  const bool is_method = subject->field != Field::args;
  if (!is_method && node.parent()->is(Kind::expr_stmt)) return true;
  const bool becomes_assignment = is_method && statement_of(node).is(Kind::expr_stmt);
  if (subject->is(Kind::name) && !becomes_assignment && is_read_later(*subject)) return true;
  // The judge does not ask for an activation's `inplace=True`.
  return is_method && !is_private_tensor(trace, *subject);
}

}  // namespace kettlecorn::writer
