#include "mine/unit.hpp"

#include <algorithm>

namespace kettlecorn::mine {
namespace {

using Origin = Binding::Origin;

bool is_type_checking_guard(const Node& statement) {
  return statement.is(Kind::if_stmt) && syntax::dotted_name(*statement.child(Field::test)).ends_with("TYPE_CHECKING");
}

bool is_training_loop(const Node& statement) {
  if (!statement.is(Kind::for_stmt) && !statement.is(Kind::while_stmt) && !statement.is(Kind::try_stmt)) return false;
  return std::ranges::any_of(statement.walk(), [](const Node& node) {
    const bool learns = callee_name(node) == "learn" || callee_name(node) == "fit" || callee_name(node) == "train";
    return (is_training_step(node) || (learns && node.parent()->is(Kind::expr_stmt))) &&
           node.enclosing(Kind::function_def) == nullptr;
  });
}

// `try: import a` with a handler that only warns, or does nothing, gives `a` no other value.
bool only_guards_imports(const Node& statement) {
  const auto is_import = [](const Node* inner) { return inner->is(Kind::import_stmt) || inner->is(Kind::import_from); };
  if (!statement.is(Kind::try_stmt) || !std::ranges::all_of(statement.children(Field::body), is_import)) return false;
  return std::ranges::all_of(statement.children(), [](const Node* part) {
    NameSet bound = syntax::bound_names(*part);
    bound.erase(part->text());
    return part->field == Field::body || bound.empty();
  });
}

bool always_binds(const Node& statement) {
  switch (statement.kind) {
    case Kind::function_def:
    case Kind::class_def:
    case Kind::assign:
    case Kind::ann_assign:
    case Kind::import_stmt:
    case Kind::import_from:
      return true;
    default:
      return false;
  }
}

bool only_declares(const Node& binder) {
  const Node& statement = *binder.parent();
  return statement.is(Kind::delete_stmt) ||
         (statement.is(Kind::ann_assign) && statement.child(Field::value) == nullptr);
}

void index_statement(Unit& unit, const Node& statement, Origin origin) {
  if (is_main_guard(statement) || is_type_checking_guard(statement)) {
    if (is_main_guard(statement)) {
      for (const Node* inner : statement.children(Field::body)) index_statement(unit, *inner, Origin::in_script);
    }
    for (const Node* inner : statement.children(Field::orelse)) index_statement(unit, *inner, origin);
    return;
  }
  if (only_guards_imports(statement)) {
    for (const Node* inner : statement.children(Field::body)) index_statement(unit, *inner, origin);
    return;
  }
  if (statement.is(Kind::import_from, "__future__")) {
    for (const Node* alias : statement.children(Field::names)) unit.futures.insert(alias->text());
    return;
  }
  if (is_training_loop(statement)) origin = Origin::in_script;
  if (origin == Origin::on_import) unit.statements.push_back(&statement);
  for (const syntax::GlobalUse& use : syntax::global_uses(statement)) {
    if (!use.binds || only_declares(*use.node)) continue;
    unit.bindings[std::string(use.name)].push_back(
        use.deferred ? Binding{use.node, use.node->parent(), true, Origin::in_function}
                     : Binding{use.node, &statement, !always_binds(statement), origin});
  }
  for (const Node& node : statement.walk()) {
    if (node.is(Kind::alias, "*")) unit.star_imports.push_back({&node, &statement, false, origin});
  }
}

}  // namespace

Unit::Unit(std::string unit_path, syntax::Tree unit_tree, bool snippet)
    : path(std::move(unit_path)), tree(std::move(unit_tree)), is_snippet(snippet) {
  for (const Node* statement : tree.statements()) index_statement(*this, *statement, Origin::on_import);
}

std::vector<Binding> scope_bindings(const Node& scope, std::string_view name) {
  std::vector<Binding> found;
  for (const Node* binder : syntax::local_bindings(scope)) {
    if (syntax::binding_name(*binder) != name || only_declares(*binder)) continue;
    const Node* statement = binder;
    while (statement->parent() != &scope) statement = statement->parent();
    found.push_back({binder, statement, !always_binds(*statement), Origin::on_import});
  }
  return found;
}

std::string_view callee_name(const Node& call) {
  if (!call.is(Kind::call)) return {};
  const Node& callee = *call.child(Field::func);
  return callee.is(Kind::name) || callee.is(Kind::attribute) ? std::string_view(callee.text()) : std::string_view();
}

bool is_training_step(const Node& call) {
  return (callee_name(call) == "backward" || callee_name(call) == "step") && call.parent()->is(Kind::expr_stmt) &&
         call.child(Field::func)->is(Kind::attribute);
}

bool is_in_annotation(const Node& node) {
  for (const Node* at = &node; at != nullptr; at = at->parent()) {
    if (at->field == Field::annotation || at->field == Field::returns) return true;
  }
  return false;
}

const Node& whole_chain(const Node& node) {
  const Node* top = &node;
  while (top->parent() != nullptr && top->parent()->is(Kind::attribute)) top = top->parent();
  return *top;
}

}  // namespace kettlecorn::mine
