#include "inductor/adapt.hpp"

#include <fmt/format.h>

#include "inductor/own_names.hpp"
#include "inductor/python_text.hpp"
#include "syntax/edits.hpp"
#include "util/text.hpp"

namespace kettlecorn::inductor {
namespace {

using syntax::Edits;
using syntax::Field;
using syntax::Kind;
using syntax::Node;
using syntax::Tree;

constexpr std::string_view kAssertDefinition = "def {}(condition, message):\n    assert condition, message\n\n\n";

// The replacement text for a node that names `torch._assert`; nothing for any other node.
std::string without_private_assert(const Node& node, const std::string& function) {
  if (node.is(Kind::attribute) && syntax::dotted_name(node) == "torch._assert") return function;
  if (!node.is(Kind::import_from, "torch")) return {};
  std::vector<const Node*> others;
  std::vector<std::string> statements;
  for (const Node* alias : node.children(Field::names)) {
    if (alias->text() == "_assert") {
      statements.push_back(fmt::format("{} = {}", syntax::bound_name(*alias), function));
    } else {
      others.push_back(alias);
    }
  }
  if (!statements.empty() && !others.empty()) statements.push_back(syntax::import_text(node, others));
  return join(statements, "; ");
}

void replace_private_assert(const Tree& task, Edits& edits) {
  syntax::NameSet taken;
  for (const Node& node : task.root().walk()) taken.emplace(syntax::binding_name(node));
  const std::string function = Namer(taken).take("assert_that");
  bool defined = false;
  for (const Node* statement : task.statements()) {
    for (const Node& node : statement->walk()) {
      std::string text = without_private_assert(node, function);
      if (text.empty()) continue;
      edits.replace(node.span, std::move(text));
      if (!defined) edits.insert(task.with_comments(*statement).begin, fmt::format(kAssertDefinition, function));
      defined = true;
    }
  }
}

bool assigns_forward_of(const Node& statement, const std::string& owner) {
  const std::vector<const Node*> targets = statement.children(Field::targets);
  return statement.is(Kind::assign) && targets.size() == 1 &&
         syntax::dotted_name(*targets.front()) == owner + ".forward";
}

bool assigns_own_forward(const Node& statement, const Node& method) {
  const std::vector<const Node*> parameters = syntax::parameters(method);
  return !parameters.empty() && assigns_forward_of(statement, parameters.front()->text());
}

// In a class and in those of its bases that the task defines.
void remove_forward_assignments(const Tree& task, const std::string& name, syntax::NameSet& seen, Edits& edits) {
  const Node* definition = syntax::find_definition(task.root(), name);
  if (definition == nullptr || !definition->is(Kind::class_def) || !seen.insert(name).second) return;
  for (const Node& node : definition->walk()) {
    const Node* method = node.is(Kind::assign) ? node.enclosing(Kind::function_def) : nullptr;
    if (method != nullptr && method->parent() == definition && assigns_own_forward(node, *method)) {
      edits.remove_statement(node);
    }
  }
  for (const Node* base : definition->children(Field::bases)) {
    remove_forward_assignments(task, syntax::dotted_name(*base), seen, edits);
  }
}

// A constructor calls `forward` to learn a size, on the CPU and with other shapes. It gets a copy in PyTorch.
void keep_forward_for_constructor(const Tree& task, const Trace& trace, Edits& edits) {
  const Node* model = syntax::find_definition(task.root(), trace.entry_point);
  const Node* forward = model != nullptr ? syntax::find_definition(*model, "forward") : nullptr;
  if (forward == nullptr || !trace.constructor_functions.contains(trace.entry_point + ".forward")) return;
  for (const Node& node : model->walk()) {
    const std::string callee = node.field == Field::func ? syntax::dotted_name(node) : "";
    if ((callee == "self" || callee == "self.forward") && !forward->contains(node))
      edits.replace(node.span, "self.forward_in_pytorch");
  }
  const syntax::Span name = task.name_span(*forward);
  edits.insert(task.with_comments(*forward).begin,
               fmt::format("{}{}forward_in_pytorch{}\n\n", syntax::indentation(task, *forward),
                           task.source({forward->span.begin, name.begin}), task.source({name.end, forward->span.end})));
}

}  // namespace

std::string adapted_source(const Tree& task, const Trace& trace) {
  Edits edits(task);
  replace_private_assert(task, edits);
  compare_given_classes_by_name(task, edits);
  keep_forward_for_constructor(task, trace, edits);
  syntax::NameSet seen;
  remove_forward_assignments(task, trace.entry_point, seen, edits);
  for (const Node* statement : task.statements()) {
    if (assigns_forward_of(*statement, trace.entry_point)) edits.remove_statement(*statement);
  }
  return edits.apply();
}

}  // namespace kettlecorn::inductor
