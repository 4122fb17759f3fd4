#include "mine/import_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kettlecorn::mine {
namespace {

constexpr std::size_t kLineWidth = 100;

std::string module_of(const Entity& entity) { return entity.dotted.substr(0, entity.dotted.rfind('.')); }

std::string alias_text(const Entity& entity) {
  const std::string what = entity.is_from ? entity.dotted.substr(entity.dotted.rfind('.') + 1) : entity.dotted;
  return what == entity.name ? what : what + " as " + entity.name;
}

NameSet import_lines(const Entity& entity) {
  if (entity.is_from) return {fmt::format("from {} import {}", module_of(entity), alias_text(entity))};
  NameSet lines = {"import " + alias_text(entity)};
  for (const std::string& submodule : entity.submodules) lines.insert("import " + submodule);
  return lines;
}

// One paragraph of the header. Star imports come first, so that they hide nothing.
struct Group {
  NameSet stars;
  NameSet plain;
  std::map<std::string, NameSet> from;

  std::string text() const {
    std::string text;
    for (const std::string& module : stars) text += fmt::format("from {} import *\n", module);
    for (const std::string& line : plain) text += line + "\n";
    for (const auto& [module, names] : from) {
      const std::string line = fmt::format("from {} import {}", module, fmt::join(names, ", "));
      const std::string opening = fmt::format("from {} import (", module);
      text += (line.size() <= kLineWidth ? line : wrap_items(opening, {names.begin(), names.end()}, ")")) + "\n";
    }
    return text;
  }
};

// The outermost function whose body holds the node, or null.
const Node* outermost_function(const Node& node) {
  const Node* function = nullptr;
  for (const Node* at = &node; at->parent() != nullptr; at = at->parent()) {
    if (at->field == Field::body && at->parent()->is(Kind::function_def)) function = at->parent();
  }
  return function;
}

}  // namespace

std::string wrap_items(const std::string& opening, const std::vector<std::string>& items, const std::string& closing,
                       std::size_t indent) {
  std::string text = fmt::format("{}{}{}", opening, fmt::join(items, ", "), closing);
  if (items.empty() || (indent + text.size() <= kLineWidth && text.find('\n') == std::string::npos)) return text;
  const std::string margin(indent, ' ');
  text = opening + "\n";
  for (const std::string& item : items) text += fmt::format("{}    {},\n", margin, item);
  return text + margin + closing;
}

ImportHeader::ImportHeader(const Closure& closure, const NameSet& missing, const NameSet& standard_modules) {
  NameSet futures;
  for (const auto& [position, piece] : closure.pieces) {
    // The other features have long been the default.
    if (piece.unit->futures.contains("annotations")) futures.insert("annotations");
  }
  Group stars;
  Group standard;
  Group others;
  for (const std::string& module : closure.star_imports) {
    if (!missing.contains(top_module(module))) stars.stars.insert(module);
  }
  for (const Entity& entity : closure.entities) {
    const std::string package = top_module(entity.dotted);
    if (package.empty() || (missing.contains(package) && move_into_functions(entity, futures))) continue;
    Group& group = standard_modules.contains(package) ? standard : others;
    if (entity.is_from) {
      group.from[module_of(entity)].insert(alias_text(entity));
    } else {
      group.plain.merge(import_lines(entity));
    }
  }
  Group future;
  if (!futures.empty()) future.from["__future__"] = futures;
  for (const Group* group : {&future, &stars, &standard, &others}) {
    const std::string paragraph = group->text();
    text_ += text_.empty() || paragraph.empty() ? paragraph : "\n" + paragraph;
  }
}

bool ImportHeader::move_into_functions(const Entity& entity, NameSet& futures) {
  for (const Node* use : entity.uses) {
    if (outermost_function(*use) == nullptr && !is_in_annotation(*use)) return false;
  }
  for (const Node* use : entity.uses) {
    if (const Node* function = outermost_function(*use)) {
      local_imports_[function].merge(import_lines(entity));
    } else {
      futures.insert("annotations");
    }
  }
  return true;
}

void ImportHeader::insert_local_imports(const syntax::Tree& tree, const Node& function, syntax::Edits& edits) const {
  const auto lines = local_imports_.find(&function);
  if (lines == local_imports_.end()) return;
  const std::vector<const Node*> body = function.children(Field::body);
  const bool has_docstring = body[0]->is(Kind::expr_stmt) && body[0]->child(Field::value)->is(Kind::string);
  const Node& first = *body[has_docstring && body.size() > 1 ? 1 : 0];
  const std::string margin = syntax::indentation(tree, first);
  const bool starts_line =
      first.span.begin > margin.size() && tree.source()[first.span.begin - margin.size() - 1] == '\n';
  for (const std::string& line : lines->second)
    edits.insert(first.span.begin, line + (starts_line ? "\n" + margin : "; "));
}

}  // namespace kettlecorn::mine
