#include "syntax/scopes.hpp"

#include <map>

namespace kettlecorn::syntax {
namespace {

bool is_function(const Node& node) { return node.is(Kind::function_def) || node.is(Kind::lambda); }

// The scope in which a node is evaluated or bound, looking no higher than `top`; null when there is none.
// Decorators, defaults, annotations, bases and a comprehension's first iterable belong to the scope outside.
const Node* evaluating_scope(const Node& node, const Node* top) {
  const bool is_walrus = node.field == Field::target && node.parent()->is(Kind::named_expr);
  const Node* below = nullptr;
  for (const Node* at = &node; at != top && at->parent() != nullptr; below = at, at = at->parent()) {
    const Node& owner = *at->parent();
    if (is_function(owner) || owner.is(Kind::class_def)) {
      if (at->field == Field::body || (at == &node && node.is(Kind::parameter))) return &owner;
    } else if (owner.is(Kind::comprehension) && !is_walrus) {
      const bool first_iterable =
          at == owner.child(Field::generators) && below != nullptr && below->field == Field::iter;
      if (!first_iterable) return &owner;
    }
  }
  return nullptr;
}

bool is_binding(const Node& node) {
  switch (node.kind) {
    case Kind::name:
      return node.stores;
    case Kind::function_def:
    case Kind::class_def:
    case Kind::parameter:
      return true;
    case Kind::alias:
      return node.text() != "*";
    case Kind::except_handler:
    case Kind::capture:
      return !node.text().empty();
    default:
      return false;
  }
}

bool is_declaration(const Node& node, Kind statement) {
  return node.is(Kind::identifier) && node.parent()->is(statement);
}

// Resolves names under one node, and remembers the variables of the scopes that it meets.
class Resolver {
 public:
  explicit Resolver(const Node* top) : top_(top) {}

  const Node* scope_of(std::string_view name, const Node& place) {
    const Node* first = evaluating_scope(place, top_);
    for (const Node* scope = first; scope != nullptr; scope = evaluating_scope(*scope, top_)) {
      if (scope->is(Kind::class_def) && scope != first) continue;
      const Variables& variables = variables_of(*scope);
      if (variables.globals.contains(name)) return nullptr;
      if (variables.locals.contains(name)) return scope;
    }
    return nullptr;
  }

  bool is_deferred(const Node& place) const {
    const Node* scope = evaluating_scope(place, top_);
    while (scope != nullptr && !is_function(*scope)) scope = evaluating_scope(*scope, top_);
    return scope != nullptr;
  }

 private:
  struct Variables {
    std::set<std::string_view> locals;
    std::set<std::string_view> globals;
  };

  const Variables& variables_of(const Node& scope) {
    const auto [entry, added] = variables_.try_emplace(&scope);
    if (!added) return entry->second;
    for (const Node* binding : local_bindings(scope)) entry->second.locals.insert(binding_name(*binding));
    for (const Node& node : scope.walk()) {
      if (is_declaration(node, Kind::global_stmt) && evaluating_scope(node, &scope) == &scope) {
        entry->second.globals.insert(node.text());
      }
    }
    return entry->second;
  }

  const Node* top_;
  std::map<const Node*, Variables> variables_;
};

// A class body reads the module's variable until it has bound its own, as in `size = size`.
bool reads_before_binding(const Node& name, const Node& scope) {
  if (!scope.is(Kind::class_def) || name.stores) return false;
  for (const Node* binding : local_bindings(scope)) {
    if (binding_name(*binding) != name.text()) continue;
    const Node* statement = binding;
    while (statement->parent() != &scope) statement = statement->parent();
    const bool only_declares = statement->is(Kind::ann_assign) && statement->child(Field::value) == nullptr;
    const bool is_same_assignment =
        statement->contains(name) && !statement->is(Kind::for_stmt) && !statement->is(Kind::if_stmt);
    if (!only_declares && !is_same_assignment && binding < &name) return false;
  }
  return true;
}

}  // namespace

std::vector<const Node*> local_bindings(const Node& scope) {
  std::vector<const Node*> bindings;
  for (const Node& node : scope.walk().subspan(1)) {
    if (is_binding(node) && evaluating_scope(node, &scope) == &scope) bindings.push_back(&node);
  }
  return bindings;
}

std::string_view binding_name(const Node& binding) {
  return binding.is(Kind::alias) ? bound_name(binding) : std::string_view(binding.text());
}

const Node* scope_of(std::string_view name, const Node& place) { return Resolver(nullptr).scope_of(name, place); }

std::vector<GlobalUse> global_uses(const Node& code) {
  Resolver resolver(&code);
  std::vector<GlobalUse> uses;
  for (const Node& node : code.walk()) {
    const bool binds = is_binding(node);
    if (!binds && !node.is(Kind::name) && !is_declaration(node, Kind::global_stmt)) continue;
    const std::string_view name = binding_name(node);
    const Node* scope = resolver.scope_of(name, node);
    if (scope != nullptr && !(node.is(Kind::name) && reads_before_binding(node, *scope))) continue;
    const bool updates = node.stores && (node.parent()->is(Kind::aug_assign) || node.parent()->is(Kind::delete_stmt));
    uses.push_back({&node, name, node.is(Kind::name) && (!node.stores || updates), binds, resolver.is_deferred(node)});
  }
  return uses;
}

NameSet free_names(const Node& code) {
  NameSet names;
  for (const GlobalUse& use : global_uses(code)) {
    if (use.reads) names.emplace(use.name);
  }
  return names;
}

NameSet bound_names(const Node& statement) {
  NameSet names;
  for (const GlobalUse& use : global_uses(statement)) {
    if (use.binds && !use.deferred) names.emplace(use.name);
  }
  return names;
}

}  // namespace kettlecorn::syntax
