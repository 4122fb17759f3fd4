#include "mine/omissions.hpp"

#include <algorithm>
#include <utility>

#include "mine/handlers.hpp"
#include "mine/members.hpp"
#include "mine/roles.hpp"
#include "mine/substitutes.hpp"

namespace kettlecorn::mine {
namespace {

std::vector<const Global*> globals_bound_by(const Piece& piece) {
  std::vector<const Global*> bound;
  for (const auto& [node, global] : piece.references) {
    if ((node->stores || is_definition(*node)) && outermost_function(*node) == nullptr) bound.push_back(global);
  }
  for (const auto& [alias, global] : piece.kept_imports) bound.push_back(global);
  if (piece.options != nullptr) bound.push_back(piece.options);
  return bound;
}

std::vector<const Global*> globals_named_by(const Piece& piece) {
  std::vector<const Global*> named;
  for (const auto* list : {&piece.references, &piece.imports, &piece.divisions}) {
    for (const auto& [node, global] : *list) named.push_back(global);
  }
  for (const auto& [node, members] : piece.modules) {
    for (const auto& [name, global] : members) named.push_back(global);
  }
  return named;
}

bool holds_a_root(const Piece& piece, const SliceRequest& request) {
  return std::ranges::any_of(request.roots,
                             [&](const Definition& root) { return piece.statement->contains(*root.node); });
}

// What the roots need, were the group left out.
struct Needs {
  std::set<const Piece*> pieces;
  std::set<const Global*> globals;
};

Needs needs_without(const Closure& closure, const SliceRequest& request, const std::vector<Piece*>& group) {
  Needs needs;
  const auto is_needed = [&](const Global* global) { return needs.globals.contains(global); };
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const auto& [position, piece] : closure.pieces) {
      if (piece.is_omitted || needs.pieces.contains(&piece) || std::ranges::count(group, &piece) > 0) continue;
      if (!holds_a_root(piece, request) && !piece.patches_library && !piece.is_registered &&
          std::ranges::none_of(globals_bound_by(piece), is_needed) && std::ranges::none_of(piece.changes, is_needed))
        continue;
      needs.pieces.insert(&piece);
      has_grown = true;
      for (const Global* global : globals_named_by(piece)) needs.globals.insert(global);
    }
  }
  return needs;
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
  if (holds_a_root(piece, request) || piece.patches_library || may_be_registered(piece)) return false;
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

// Whether the rest of the slice either computes as before without the group, or fails. A configuration that a script
// does not get to change keeps its defaults, which are as good.
bool can_do_without(const Closure& closure, const SliceRequest& request, const NameSet& builtins,
                    const std::vector<Piece*>& group) {
  const Needs needs = needs_without(closure, request, group);
  std::set<const Global*> unbound;
  for (const Piece* piece : group) {
    for (const Global* global : globals_bound_by(*piece)) {
      if (needs.globals.contains(global) && !fails_when_unbound(closure, builtins, *global)) return false;
      unbound.insert(global);
    }
  }
  return std::ranges::all_of(group, [&](const Piece* piece) {
    return std::ranges::all_of(piece->changes, [&](const Global* changed) {
      return !needs.globals.contains(changed) || unbound.contains(changed) || role_of(changed->name) == Role::Config;
    });
  });
}

void omit_unneeded(Closure& closure, const SliceRequest& request) {
  const Needs needs = needs_without(closure, request, {});
  for (auto& [position, piece] : closure.pieces) {
    if (!piece.is_omitted && !needs.pieces.contains(&piece)) omit(piece);
  }
  for (Global& global : closure.globals) {
    global.is_omitted = !global.is_for_task && !needs.globals.contains(&global);
  }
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
  for (auto& [position, piece] : closure.pieces) {
    const std::string obstacle = obstacle_of(piece, request.absent);
    if (obstacle.empty() || piece.is_omitted) continue;
    if (const Node* attribute = omissible_attribute(closure, piece)) {
      omit(piece);
      causes.emplace(attribute->text(), obstacle);
      continue;
    }
    std::vector<Piece*> group;
    if (!add_with_dependents(closure, request, piece, group) || !can_do_without(closure, request, builtins, group))
      continue;
    for (Piece* member : group) {
      omit(*member);
      for (const Global* global : globals_bound_by(*member)) unbound.emplace(global, obstacle);
    }
  }
  if (std::ranges::any_of(closure.pieces, [](const auto& entry) { return entry.second.is_omitted; }))
    omit_unneeded(closure, request);
  for (const auto& [global, import] : unbound) {
    closure.has_lazy_annotations |=
        std::ranges::any_of(global->uses, [](const Node* use) { return is_in_annotation(*use); });
    causes[global->name] = import;
  }
  omit_members(closure, request.absent.imports, causes);
  return causes;
}

}  // namespace kettlecorn::mine
