#include "mine/handlers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "mine/roles.hpp"
#include "mine/substitutes.hpp"

namespace kettlecorn::mine {
namespace {

// "" stands for a bare `except`.
const NameSet kEverything = {"", "BaseException", "Exception"};
const NameSet kAttributeErrors = {"", "AttributeError", "BaseException", "Exception", "KeyError"};

bool catches(const Node& handler, const NameSet& caught) {
  const auto types = handler.walk().subspan(1, handler.child(Field::body) - &handler - 1);
  return types.empty() ? caught.contains("") : std::ranges::any_of(types, [&](const Node& type) {
    return type.is(Kind::name) && caught.contains(type.text());
  });
}

bool may_call_the_slice(const Closure& closure, const Piece& piece, const Node& call) {
  if (!call.is(Kind::call)) return false;
  const Node* callee = call.child(Field::func);
  if (callee->is(Kind::name) && closure.unbound.contains(callee->text())) return false;
  while (callee->is(Kind::attribute)) callee = callee->child(Field::value);
  return std::ranges::none_of(
      piece.references, [&](const auto& entry) { return entry.first == callee && !entry.second->dotted.empty(); });
}

bool is_try_that_catches(const Node& node, const NameSet& caught) {
  return node.is(Kind::try_stmt) && std::ranges::any_of(node.children(Field::handlers),
                                                        [&](const Node* handler) { return catches(*handler, caught); });
}

bool has_in_body(const Node& guard, const auto& test) {
  return std::ranges::any_of(guard.children(Field::body),
                             [&](const Node* statement) { return std::ranges::any_of(statement->walk(), test); });
}

bool is_in_try(const Node& node, const NameSet& caught) {
  const Node* guard = node.enclosing(Kind::try_stmt);
  while (guard != nullptr && !is_try_that_catches(*guard, caught)) guard = guard->enclosing(Kind::try_stmt);
  return guard != nullptr;
}

// Whether some `try` calls the slice's own code, and catches one of these errors.
bool has_guard(const Closure& closure, const NameSet& caught) {
  for (const auto& [position, piece] : closure.pieces) {
    const auto is_own_call = [&](const Node& node) { return may_call_the_slice(closure, piece, node); };
    for (const Node& node : piece.statement->walk()) {
      if (is_try_that_catches(node, caught) && has_in_body(node, is_own_call)) return true;
    }
  }
  return false;
}

}  // namespace

bool may_catch_import_errors(const Closure& closure) {
  return has_guard(closure, kEverything) || has_guard(closure, {"ImportError", "ModuleNotFoundError"});
}

bool may_catch_a_substitutes_refusal(const Closure& closure) {
  const auto refuses = [](const auto& entry) {
    const auto is_error = [](const Node& node) { return node.is(Kind::name, "ModuleNotFoundError"); };
    return is_substitute(*entry.second.unit) && std::ranges::any_of(entry.second.statement->walk(), is_error);
  };
  return std::ranges::any_of(closure.pieces, refuses) && may_catch_import_errors(closure);
}

bool may_catch_attribute_errors(const Closure& closure) { return has_guard(closure, kAttributeErrors); }

bool is_in_try_for_attribute_errors(const Node& node) { return is_in_try(node, kAttributeErrors); }

bool fails_when_unbound(const Closure& closure, const NameSet& builtins, const Global& global) {
  const auto is_guarded = [](const Node* use) { return is_in_try(*use, {"NameError"}); };
  const bool may_be_imported = !closure.star_imports.empty() && role_of(global.name) != Role::Config;
  return !may_be_imported && !builtins.contains(global.name) && std::ranges::none_of(global.uses, is_guarded) &&
         !has_guard(closure, {"NameError"});
}

void let_name_errors_pass(const Closure& closure, const Piece& piece, const NameSet& lacking, syntax::Edits& edits) {
  const syntax::Tree& tree = piece.unit->tree;
  const auto may_fail = [&](const Node& node) {
    const auto is_lacking = [&](const auto& entry) {
      return entry.first == &node && lacking.contains(entry.second->name);
    };
    return may_call_the_slice(closure, piece, node) || (node.is(Kind::name) && lacking.contains(node.text())) ||
           std::ranges::any_of(piece.references, is_lacking);
  };
  for (const Node& guard : piece.statement->walk()) {
    if (!is_try_that_catches(guard, kEverything) || !has_in_body(guard, may_fail)) continue;
    const std::string margin =
        syntax::indentation(tree, guard).substr(syntax::indentation(tree, *piece.statement).size());
    edits.insert(guard.child(Field::handlers)->span.begin, fmt::format("except NameError:\n{0}    raise\n{0}", margin));
  }
}

}  // namespace kettlecorn::mine
