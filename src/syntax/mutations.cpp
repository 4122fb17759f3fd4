#include "syntax/mutations.hpp"

#include <algorithm>

namespace kettlecorn::syntax {
namespace {

constexpr int kDeepest = 32;

bool runs_only_as_script(const Node& statement) {
  return is_main_guard(statement) && statement.child(Field::orelse) == nullptr;
}

}  // namespace

Mutations::Mutations(const Tree& tree) {
  for (const Node* statement : tree.statements()) {
    for (const GlobalUse& use : global_uses(*statement)) {
      if (use.binds) bindings_[use.name].push_back(use.node);
    }
  }
  for (const Node* statement : tree.statements()) {
    Search search;
    if (!statement->is(Kind::function_def) && !runs_only_as_script(*statement)) run(*statement, search, 0);
    for (const Node* decorator : statement->children(Field::decorator_list)) decorate(*decorator, search);
    names_[statement] = std::move(search.names);
  }
}

const std::vector<const Node*>& Mutations::bindings_of(const Node& name) const {
  static const std::vector<const Node*> none;
  const auto found = bindings_.find(name.text());
  return found == bindings_.end() || scope_of(name.text(), name) != nullptr ? none : found->second;
}

void Mutations::note_patch(const Node& object, const std::string& attribute) {
  const std::string owner = dotted_name(object);
  const auto is_import = [](const Node* binding) { return binding->is(Kind::alias); };
  if (!owner.empty() && std::ranges::any_of(bindings_of(*root_name(object)), is_import)) {
    patches_.insert(owner + "." + attribute);
  }
}

bool Mutations::change(const Node& object, Search& search, int depth) const {
  const Node* name = root_name(object);
  if (name == nullptr) return false;
  const Node* scope = scope_of(name->text(), *name);
  if (scope == nullptr) search.names.insert(name->text());
  for (const Node* binding : scope == nullptr ? bindings_of(*name) : local_bindings(*scope)) {
    if (binding_name(*binding) != name->text() || depth == kDeepest || !search.aliases.insert(binding).second) continue;
    for (const Node* source : aliased_by(*binding)) change(*source, search, depth + 1);
  }
  return scope != nullptr;
}

std::vector<const Node*> Mutations::changed_by_call(const Node& call, Search& search, int depth) {
  std::vector<const Node*> changed;
  const Node& callee = *call.child(Field::func);
  const std::vector<const Node*> arguments = call.children(Field::args);
  const bool sets = callee.is(Kind::name, "setattr") && arguments.size() == 3;
  if (sets && arguments[1]->is(Kind::string)) note_patch(*arguments[0], arguments[1]->text());
  if (const Node* out = keyword_argument(call, "out")) changed.push_back(out);
  const bool is_named = callee.is(Kind::name) || callee.is(Kind::attribute);
  if (sets || (is_named && is_in_place(callee.text()) && !arguments.empty())) changed.push_back(arguments[0]);
  if (!call.parent()->is(Kind::expr_stmt) && !callee.is(Kind::attribute, "setdefault")) return changed;
  if (callee.is(Kind::attribute)) changed.push_back(&callee);
  if (!callee.is(Kind::name) || depth == kDeepest) return changed;
  for (const Node* function : bindings_of(callee)) {
    if (!function->is(Kind::function_def)) continue;
    const auto [entry, is_new] = search.changes_arguments.try_emplace(function, true);
    if (is_new) entry->second = run(*function, search, depth + 1);
    if (!entry->second) continue;
    changed.insert(changed.end(), arguments.begin(), arguments.end());
    for (const Node* keyword : call.children(Field::keywords)) changed.push_back(keyword->child(Field::value));
  }
  return changed;
}

// `@MODELS.register` and `@register("name")` enter a definition in a table.
void Mutations::decorate(const Node& decorator, Search& search) {
  const Node& callee = decorator.is(Kind::call) ? *decorator.child(Field::func) : decorator;
  if (callee.is(Kind::attribute)) change(callee, search, 0);
  if (!callee.is(Kind::name)) return;
  for (const Node* function : bindings_of(callee)) {
    if (function->is(Kind::function_def)) run(*function, search, 1);
  }
}

bool Mutations::run(const Node& code, Search& search, int depth) {
  const bool is_function = code.is(Kind::function_def);
  for (const GlobalUse& use : is_function ? global_uses(code) : std::vector<GlobalUse>()) {
    if (use.binds && use.deferred) search.names.emplace(use.name);
  }
  bool changes_local = false;
  for (const Node& node : code.walk()) {
    const bool assigns = node.stores && (node.is(Kind::attribute) || node.is(Kind::subscript));
    if ((!assigns && !node.is(Kind::call)) || (!is_function && runs_later(node, code))) continue;
    if (node.is(Kind::attribute)) note_patch(*node.child(Field::value), node.text());
    for (const Node* object : assigns ? std::vector{&node} : changed_by_call(node, search, depth)) {
      changes_local = change(*object, search, 0) || changes_local;
    }
  }
  return changes_local;
}

std::vector<const Node*> aliased_by(const Node& binder) {
  const Node* target = binder.parent()->is(Kind::tuple) ? binder.parent() : &binder;
  const Node& statement = *target->parent();
  const bool assigns = statement.is(Kind::assign) || statement.is(Kind::ann_assign);
  if (!binder.is(Kind::name) || (!assigns && !statement.is(Kind::for_stmt))) return {};
  const Node* value = statement.child(assigns ? Field::value : Field::iter);
  if (value == nullptr) return {};
  const Node* callee = value->is(Kind::call) ? value->child(Field::func) : nullptr;
  if (callee != nullptr && (callee->is(Kind::attribute, "values") || callee->is(Kind::attribute, "items"))) {
    return {callee};
  }
  const bool unpacks = (!assigns || target != &binder) && (value->is(Kind::tuple) || value->is(Kind::list));
  return unpacks ? value->children(Field::elts) : std::vector{value};
}

bool is_in_place(std::string_view function) { return function.ends_with('_') && !function.ends_with("__"); }

bool runs_later(const Node& node, const Node& code) {
  for (const Node* at = &node; at != &code; at = at->parent()) {
    if (at->field == Field::body && (at->parent()->is(Kind::function_def) || at->parent()->is(Kind::lambda))) {
      return true;
    }
  }
  return false;
}

}  // namespace kettlecorn::syntax
