#include "mine/import_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kettlecorn::mine {
namespace {

constexpr std::size_t kLineWidth = 100;

std::string module_of(const Global& global) { return global.dotted.substr(0, global.dotted.rfind('.')); }

std::string alias_text(const Global& global) {
  const std::string what = global.is_from ? global.dotted.substr(global.dotted.rfind('.') + 1) : global.dotted;
  return what == global.name ? what : what + " as " + global.name;
}

NameSet import_lines(const Global& global) {
  if (global.is_from) return {fmt::format("from {} import {}", module_of(global), alias_text(global))};
  NameSet lines = {"import " + alias_text(global)};
  for (const std::string& submodule : global.submodules) lines.insert("import " + submodule);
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
    // Every other `__future__` feature is the default in Python 3.
    if (piece.unit->futures.contains("annotations")) futures.insert("annotations");
  }
  Group stars;
  Group standard;
  Group others;
  for (const std::string& module : closure.star_imports) {
    if (!missing.contains(top_module(module))) stars.stars.insert(module);
  }
  for (const Global& global : closure.globals) {
    const std::string package = top_module(global.dotted);
    if (package.empty() || (missing.contains(package) && move_into_functions(global, futures))) continue;
    Group& group = standard_modules.contains(package) ? standard : others;
    if (global.is_from) {
      group.from[module_of(global)].insert(alias_text(global));
    } else {
      group.plain.merge(import_lines(global));
    }
  }
  Group future;
  if (!futures.empty()) future.from["__future__"] = futures;
  for (const Group* group : {&future, &stars, &standard, &others}) {
    const std::string paragraph = group->text();
    text_ += text_.empty() || paragraph.empty() ? paragraph : "\n" + paragraph;
  }
}

bool ImportHeader::move_into_functions(const Global& global, NameSet& futures) {
  for (const Node* use : global.uses) {
    if (outermost_function(*use) == nullptr && !is_in_annotation(*use)) return false;
  }
  for (const Node* use : global.uses) {
    if (const Node* function = outermost_function(*use)) {
      local_imports_[function].merge(import_lines(global));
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
