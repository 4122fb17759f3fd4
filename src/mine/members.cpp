#include "mine/members.hpp"

#include <algorithm>

#include "mine/handlers.hpp"
#include "mine/substitutes.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

bool is_self(const Node* node) { return node != nullptr && node->is(Kind::name, "self"); }

// For `object.name = value`, the attribute; null for any other statement.
const Node* assigned_attribute(const Node& statement) {
  const std::vector<const Node*> targets = statement.children(Field::targets);
  return statement.is(Kind::assign) && targets.size() == 1 && targets[0]->is(Kind::attribute) ? targets[0] : nullptr;
}

// Whether nothing else in the slice could give the attribute a value, or do without it.
bool is_only_source(const Closure& closure, const Node& attribute) {
  return !has_node(closure, [&](const Node& node) {
    if (&node == &attribute || node.text() != attribute.text()) return false;
    const bool is_read = node.is(Kind::attribute) && !node.stores && node.enclosing(Kind::try_stmt) == nullptr;
    return !is_read && !node.is(Kind::parameter) && (!node.is(Kind::name) || outermost_function(node) == nullptr);
  });
}

// Whether code may read an object's attributes without naming them, or be given a value for one that is not there.
bool reads_any_attribute(const Node& node) {
  if (node.is(Kind::keyword, "")) {
    const Node& spread = *node.child(Field::value);
    const Node* function = node.enclosing(Kind::function_def);
    const Node* keywords = function == nullptr ? nullptr : function->child(Field::kwarg);
    return keywords == nullptr || !spread.is(Kind::name, keywords->text());
  }
  return node.text() == "__getattr__" || node.is(Kind::attribute, "__dict__") || callee_name(node) == "vars";
}

// The node names a way to go through a module's children.
bool is_walk(const Node& node) {
  static const NameSet kWalks = {"__dict__",      "_modules",         "children",   "modules", "named_children",
                                 "named_modules", "named_parameters", "parameters", "vars"};
  return kWalks.contains(node.text()) && (node.is(Kind::attribute) || node.field == Field::func);
}

bool is_in_set_up(const Node& node) {
  const Node* function = node.enclosing(Kind::function_def);
  return function != nullptr && (contains(function->text(), "init") || contains(function->text(), "optimizer"));
}

// Whether code may use a module's children without naming them, other than to initialise or train them.
bool goes_through_children(const Node& node) {
  if (callee_name(node) == "getattr") return node.children().size() > 3;
  if (callee_name(node) == "hasattr") return !node.children().back()->is(Kind::string);
  return is_walk(node) && (!is_in_set_up(node) || node.enclosing(Kind::function_def)->text() == "__init__");
}

// Any other library class may have the attribute already, as a convolution has `padding`, or run its children.
bool is_plain_module(const Closure& closure, const Node& owner, std::set<const Node*>& seen) {
  if (!seen.insert(&owner).second) return true;
  return std::ranges::all_of(owner.children(Field::bases), [&](const Node* base) {
    const auto is_used = [&](const auto& entry) { return std::ranges::count(entry.second->uses, base) > 0; };
    const auto own = std::ranges::find_if(closure.definitions, is_used);
    if (own != closure.definitions.end()) return is_plain_module(closure, *own->first, seen);
    return base->text() == "Module" || base->text() == "object" || base->text() == "ABC";
  });
}

// Whether the value hands the module or one of its layers to the library, which may change them.
bool hands_over_a_layer(const Node& statement) {
  const auto is_made_by_a_call = [&](const Node& variable) {
    return std::ranges::any_of(statement.parent()->walk(), [&](const Node& node) {
      return node.stores && node.is(variable.kind, variable.text()) && node.parent()->is(Kind::assign) &&
             node.parent()->child(Field::value)->is(Kind::call);
    });
  };
  return std::ranges::any_of(statement.child(Field::value)->walk(), [&](const Node& node) {
    if (!is_self(&node)) return node.is(Kind::name) && is_made_by_a_call(node);
    const Node& member = *node.parent();
    return !member.is(Kind::attribute) || member.field == Field::func || is_made_by_a_call(member);
  });
}

bool is_omissible_member(const Closure& closure, const Node& statement) {
  const Node* attribute = assigned_attribute(statement);
  const Node* owner = statement.enclosing(Kind::class_def);
  std::set<const Node*> seen;
  return attribute != nullptr && owner != nullptr && is_self(attribute->child(Field::value)) &&
         statement.parent()->is(Kind::function_def, "__init__") && !hands_over_a_layer(statement) &&
         is_plain_module(closure, *owner, seen) && is_only_source(closure, *attribute);
}

}  // namespace

// A library's or a class's attribute may be there anyway.
const Node* omissible_attribute(const Closure& closure, const Piece& piece) {
  const Node* attribute = assigned_attribute(*piece.statement);
  if (attribute == nullptr || !is_only_source(closure, *attribute) || may_catch_attribute_errors(closure))
    return nullptr;
  for (const auto& [node, global] : piece.references) {
    const bool is_defined =
        std::ranges::count(closure.definitions, global, [](const auto& entry) { return entry.second; }) > 0;
    if (attribute->contains(*node) && (is_defined || !global->dotted.empty())) return nullptr;
  }
  const bool is_read_unnamed = std::ranges::any_of(closure.pieces, [](const auto& entry) {
    return !is_substitute(*entry.second.unit) &&
           std::ranges::any_of(entry.second.statement->walk(), reads_any_attribute);
  });
  return is_read_unnamed ? nullptr : attribute;
}

void omit_members(Closure& closure, const NameSet& missing, std::map<std::string, std::string>& causes) {
  if (has_node(closure, goes_through_children) || may_catch_attribute_errors(closure)) return;
  for (auto& [position, piece] : closure.pieces) {
    for (const auto& [use, global] : piece.references) {
      const std::string import = missing_part(missing, global->dotted);
      const Node* statement = import.empty() ? nullptr : use->enclosing(Kind::assign);
      if (statement != nullptr && is_omissible_member(closure, *statement) &&
          causes.emplace("self." + assigned_attribute(*statement)->text(), import).second)
        piece.omitted_members.push_back(statement);
    }
    for (const Node* statement : piece.omitted_members) {
      for (const auto& [use, global] : piece.references) {
        if (statement->contains(*use)) std::erase(global->uses, use);
      }
    }
  }
}

bool may_do_without_base(const std::set<const Node*>& classes) {
  const auto in_classes = [&](const auto& test) {
    return std::ranges::any_of(
        classes, [&](const Node* owner) { return owner != nullptr && std::ranges::any_of(owner->walk(), test); });
  };
  const auto is_own = [&](const Node& name) {
    return name.is(Kind::string) &&
           in_classes([&](const Node& node) { return node.stores && node.is(Kind::attribute, name.text()); });
  };
  return in_classes([&](const Node& node) {
    if (!is_self(&node)) return false;
    const Node& user = *node.parent();
    if (is_in_try_for_attribute_errors(node) || (is_walk(user) && !is_in_set_up(user))) return true;
    const std::vector<const Node*> arguments = user.children(Field::args);
    const bool asks = (callee_name(user) == "hasattr" && arguments.size() == 2) ||
                      (callee_name(user) == "getattr" && arguments.size() == 3);
    return asks && !is_own(*arguments[1]);
  });
}

}  // namespace kettlecorn::mine
