#include "mine/omissions.hpp"

#include <algorithm>

#include "mine/handlers.hpp"
#include "mine/members.hpp"
#include "mine/substitutes.hpp"

namespace kettlecorn::mine {
namespace {

bool only_binds_names(const Node& statement) {
  return is_definition(statement) || std::ranges::none_of(statement.walk(), [](const Node& node) {
           return (node.is(Kind::expr_stmt) || (node.stores && !node.is(Kind::name))) &&
                  outermost_function(node) == nullptr;
         });
}

std::vector<const Global*> globals_bound_by(const Piece& piece) {
  std::vector<const Global*> bound;
  for (const auto& [node, global] : piece.references) {
    if ((node->stores || is_definition(*node)) && outermost_function(*node) == nullptr) bound.push_back(global);
  }
  for (const auto& [alias, global] : piece.kept_imports) bound.push_back(global);
  return bound;
}

bool names_on_import(const Piece& piece, const Global* wanted) {
  const auto names_it = [&](const auto& entry) {
    return entry.second == wanted && outermost_function(*entry.first) == nullptr && !is_in_annotation(*entry.first);
  };
  return std::ranges::any_of(piece.references, names_it) || std::ranges::any_of(piece.imports, names_it) ||
         std::ranges::any_of(piece.kept_imports, names_it);
}

// A decorator from the repository may enter it in a table, whose readers would then find something else.
bool may_be_registered(const Piece& piece) {
  const std::vector<const Node*> decorators = piece.statement->children(Field::decorator_list);
  return std::ranges::any_of(piece.references, [&](const auto& entry) {
    const auto holds_it = [&](const Node* decorator) { return decorator->contains(*entry.first); };
    return entry.second->dotted.empty() && std::ranges::any_of(decorators, holds_it);
  });
}

// Adds the piece and all that cannot be loaded without it. False if the slice cannot do without one of them.
bool add_with_dependents(Closure& closure, const SliceRequest& request, Piece& piece, std::vector<Piece*>& group) {
  if (piece.is_omitted || std::ranges::count(group, &piece) > 0) return true;
  const auto is_here = [&](const Definition& root) { return piece.statement->contains(*root.node); };
  if (std::ranges::any_of(request.roots, is_here) || !only_binds_names(*piece.statement) || may_be_registered(piece))
    return false;
  group.push_back(&piece);
  for (const Global* global : globals_bound_by(piece)) {
    for (auto& [position, other] : closure.pieces) {
      if (names_on_import(other, global) && !add_with_dependents(closure, request, other, group)) return false;
    }
  }
  return true;
}

void omit(Piece& piece) {
  piece.is_omitted = true;
  for (const auto& [node, global] : piece.references) std::erase(global->uses, node);
}

// Why a piece cannot be loaded, as Absences names it, or an empty string.
std::string obstacle_of(const Piece& piece, const Absences& absent) {
  if (const auto seen = absent.statements.find(piece.statement); seen != absent.statements.end()) return seen->second;
  for (const auto& [node, global] : piece.references) {
    std::string import = missing_part(absent.imports, global->dotted);
    if (!import.empty() && names_on_import(piece, global)) return import;
  }
  return {};
}

}  // namespace

std::map<std::string, std::string> omit_unloadable(Closure& closure, const SliceRequest& request,
                                                   const NameSet& builtins) {
  std::map<std::string, std::string> causes;
  std::map<const Global*, std::string> unbound;
  if (request.absent.imports.empty() && request.absent.statements.empty()) return {};
  const auto fails_loudly = [&](const Piece* piece) {
    return std::ranges::all_of(globals_bound_by(*piece),
                               [&](const Global* global) { return fails_when_unbound(closure, builtins, *global); });
  };
  for (auto& [position, piece] : closure.pieces) {
    const std::string obstacle = obstacle_of(piece, request.absent);
    if (obstacle.empty()) continue;
    if (const Node* attribute = omissible_attribute(closure, piece)) {
      omit(piece);
      causes.emplace(attribute->text(), obstacle);
      continue;
    }
    std::vector<Piece*> group;
    if (!add_with_dependents(closure, request, piece, group) || !std::ranges::all_of(group, fails_loudly)) continue;
    for (Piece* member : group) {
      omit(*member);
      for (const Global* global : globals_bound_by(*member)) unbound.emplace(global, obstacle);
    }
  }
  for (const auto& [global, import] : unbound) {
    closure.has_lazy_annotations |=
        std::ranges::any_of(global->uses, [](const Node* use) { return is_in_annotation(*use); });
    causes[global->name] = import;
  }
  omit_members(closure, request.absent.imports, causes);
  return causes;
}

}  // namespace kettlecorn::mine
