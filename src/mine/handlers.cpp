#include "mine/handlers.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace kettlecorn::mine {
namespace {

// "" stands for a bare `except`.
const NameSet kEverything = {"", "BaseException", "Exception"};

bool catches(const Node& handler, const NameSet& caught) {
  const auto types = handler.walk().subspan(1, handler.child(Field::body) - &handler - 1);
  return types.empty() ? caught.contains("") : std::ranges::any_of(types, [&](const Node& type) {
    return type.is(Kind::name) && caught.contains(type.text());
  });
}

bool may_call_the_slice(const Closure& closure, const Piece& piece, const Node& call) {
  const Node* callee = call.child(Field::func);
  if (callee->is(Kind::name) && closure.unbound.contains(callee->text())) return false;
  while (callee->is(Kind::attribute)) callee = callee->child(Field::value);
  return std::ranges::none_of(
      piece.references, [&](const auto& entry) { return entry.first == callee && !entry.second->dotted.empty(); });
}

// Each `try` that calls the slice's own code, and catches one of these errors.
std::vector<const Node*> guards(const Closure& closure, const Piece& piece, const NameSet& caught) {
  const auto has_call = [&](const Node* statement) {
    return std::ranges::any_of(statement->walk(), [&](const Node& node) {
      return node.is(Kind::call) && may_call_the_slice(closure, piece, node);
    });
  };
  std::vector<const Node*> found;
  for (const Node& node : piece.statement->walk()) {
    if (node.is(Kind::try_stmt) &&
        std::ranges::any_of(node.children(Field::handlers),
                            [&](const Node* handler) { return catches(*handler, caught); }) &&
        std::ranges::any_of(node.children(Field::body), has_call))
      found.push_back(&node);
  }
  return found;
}

bool has_guard(const Closure& closure, const NameSet& caught) {
  return std::ranges::any_of(closure.pieces,
                             [&](const auto& entry) { return !guards(closure, entry.second, caught).empty(); });
}

}  // namespace

bool may_catch_import_errors(const Closure& closure) {
  return has_guard(closure, kEverything) || has_guard(closure, {"ImportError", "ModuleNotFoundError"});
}

bool fails_when_unbound(const Closure& closure, const NameSet& builtins, const Global& global) {
  const auto is_guarded = [](const Node* use) {
    return outermost_function(*use) != nullptr && use->enclosing(Kind::try_stmt) != nullptr;
  };
  return closure.star_imports.empty() && !builtins.contains(global.name) &&
         std::ranges::none_of(global.uses, is_guarded) && !has_guard(closure, {"NameError"});
}

void let_name_errors_pass(const Closure& closure, const Piece& piece, syntax::Edits& edits) {
  const syntax::Tree& tree = piece.unit->tree;
  for (const Node* guard : guards(closure, piece, kEverything)) {
    const std::string margin =
        syntax::indentation(tree, *guard).substr(syntax::indentation(tree, *piece.statement).size());
    edits.insert(guard->child(Field::handlers)->span.begin,
                 fmt::format("except NameError:\n{0}    raise\n{0}", margin));
  }
}

}  // namespace kettlecorn::mine
