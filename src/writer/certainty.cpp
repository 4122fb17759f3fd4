#include "writer/certainty.hpp"

#include <algorithm>

#include "syntax/scopes.hpp"
#include "util/text.hpp"
#include "writer/source_edits.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

bool has_starred(const Node& node) {
  return std::ranges::any_of(
      node.children(), [](const Node* child) { return child->is(Kind::starred) || child->is(Kind::keyword, ""); });
}

bool is_own_attribute(const Node& node) {
  return node.is(Kind::attribute) && node.child(Field::value)->is(Kind::name, "self");
}

bool is_conditional(const Node& node, const Node& function) {
  for (const Node* outer = node.parent(); outer != &function; outer = outer->parent()) {
    if (outer->is(Kind::if_stmt) || outer->is(Kind::try_stmt) || outer->is(Kind::match_stmt)) return true;
  }
  return false;
}

// The `self.name` that the value of `maker` always goes to, at a fixed place in any containers; or null.
const Node* destination(const Node& maker) {
  for (const Node* outer = maker.parent();; outer = outer->parent()) {
    if (outer->is(Kind::assign)) return outer->child(Field::targets);
    if (has_starred(*outer)) return nullptr;
    if (outer->is(Kind::call)) {
      const Node& callee = *outer->child(Field::func);
      if (callee.is(Kind::attribute, "append")) return callee.child(Field::value);
      if (callee.text() != "Sequential" && callee.text() != "ModuleList") return nullptr;
    } else if (!outer->is(Kind::list) && !outer->is(Kind::tuple) && !outer->is(Kind::comprehension)) {
      return nullptr;
    }
  }
}

// Whether `self.name` is given another value or other items here, unless that is the layer which `maker` makes.
bool is_changed(const Node& attribute, const Node& maker) {
  static const syntax::NameSet methods = {"append", "extend", "insert", "pop", "add_module", "register_module"};
  const Node& parent = *attribute.parent();
  const bool changes = attribute.stores || (parent.is(Kind::subscript) && parent.stores) ||
                       (parent.is(Kind::attribute) && methods.contains(parent.text()));
  const bool starts_empty = parent.is(Kind::assign) &&
                            std::ranges::count(parent.walk(), Kind::call, &Node::kind) <= 1 &&
                            parent.child(Field::value)->child(Field::func) != nullptr &&
                            parent.child(Field::value)->child(Field::func)->text() == "ModuleList";
  return changes && !starts_empty && !statement_of(attribute).contains(maker);
}

// Whether the attribute may be that of an instance of `owner`.
bool may_belong_to(const Node& attribute, const Node& owner) {
  const Node* own = attribute.enclosing(Kind::class_def);
  if (!is_own_attribute(attribute) || own == nullptr || own == &owner) return true;
  return std::ranges::any_of(own->children(Field::bases), [](const Node* base) { return base->text() != "Module"; });
}

bool is_always_made(const Node& maker, const Node& use) {
  const Node* function = maker.enclosing(Kind::function_def);
  const Node* library = syntax::root_name(*maker.child(Field::func));
  if (function == nullptr || function->text() != "__init__" || function->parent() != use.enclosing(Kind::class_def) ||
      library == nullptr || syntax::scope_of(library->text(), *library) != nullptr ||
      maker.child(Field::func)->is(Kind::subscript)) {
    return false;
  }
  const Node* attribute = destination(maker);
  if (attribute == nullptr || !is_own_attribute(*attribute)) return false;
  for (const Node& node : use.enclosing(Kind::module)->walk()) {
    if (!node.is(Kind::attribute, attribute->text()) || !may_belong_to(node, *function->parent())) continue;
    if (is_changed(node, maker) || (function->contains(node) && is_conditional(node, *function))) return false;
  }
  return true;
}

// Whether the expression names one place, and does not choose among several.
bool is_direct(const Node& use) {
  if (use.is(Kind::subscript)) return is_literal(*use.child(Field::slice)) && is_direct(*use.child(Field::value));
  if (!use.is(Kind::name)) return is_own_attribute(use);
  const Node* scope = syntax::scope_of(use.text(), use);
  return scope != nullptr && std::ranges::all_of(syntax::local_bindings(*scope), [&](const Node* binding) {
           const Node* target = binding;
           while (target->parent()->is(Kind::tuple)) target = target->parent();
           return syntax::binding_name(*binding) != use.text() || target->parent()->is(Kind::for_stmt);
         });
}

}  // namespace

bool is_literal(const Node& expression) {
  return std::ranges::all_of(expression.walk(), [](const Node& node) {
    const bool is_infinity = node.is(Kind::name, "torch") && node.parent()->is(Kind::attribute, "inf");
    return !node.is(Kind::name) || node.text() == "math" || node.text() == "float" || is_infinity;
  });
}

std::optional<std::vector<std::string>> uncertain_parameters(const Trace& trace, const Node& expression) {
  const Observed layers = trace.values(expression);
  if (!agree(layers) || !is_direct(expression)) return std::nullopt;
  std::vector<std::string> uncertain;
  for (const Value* layer : layers) {
    const Node* maker = trace.maker(*layer);
    if (maker == nullptr || !is_always_made(*maker, expression)) return std::nullopt;
    if (maker->child(Field::func)->text() != replace_all(layer->text, "einops_", "")) return std::nullopt;
    if (has_starred(*maker)) uncertain.insert(uncertain.end(), layer->parameters.begin(), layer->parameters.end());
    const std::vector<const Node*> given = maker->children(Field::args);
    if (layer->text == "Sequential") {
      // A single argument may be a dictionary of layers.
      if (given.size() == 1 && (layer->items.empty() || trace.maker(trace.value(layer->items[0])) != given[0]))
        uncertain.emplace_back("args");
      continue;
    }
    for (size_t i = 0; i < std::min(given.size(), layer->parameters.size()); ++i) {
      if (!is_literal(*given[i])) uncertain.push_back(layer->parameters[i]);
    }
    for (const Node* keyword : maker->children(Field::keywords)) {
      if (!is_literal(*keyword)) uncertain.push_back(keyword->text());
    }
  }
  return uncertain;
}

}  // namespace kettlecorn::writer
