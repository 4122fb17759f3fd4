#include "mine/import_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mine/handlers.hpp"
#include "mine/substitutes.hpp"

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

bool is_read_on_import(const Node* use) { return outermost_function(*use) == nullptr && !is_in_annotation(*use); }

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

// The statement that holds a use, so that other branches do not need the import. It stays outside any `try`, whose
// handler would compute something else for want of the package.
const Node& statement_to_precede(const Node& use, const Node& function) {
  const Node* statement = nullptr;
  for (const Node* at = &use; at != &function; at = at->parent()) {
    const bool is_statement = at->kind > Kind::module && at->kind <= Kind::pass_stmt;
    const bool may_be_elif = at->is(Kind::if_stmt) && at->field == Field::orelse;
    if (at->is(Kind::try_stmt) || (statement == nullptr && is_statement && !may_be_elif)) statement = at;
  }
  return *statement;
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

ImportHeader::ImportHeader(const Closure& closure, const NameSet& missing, const syntax::Vocabulary& vocabulary) {
  NameSet futures;
  for (const auto& [position, piece] : closure.pieces) {
    // Every other `__future__` feature is the default in Python 3.
    if (closure.has_lazy_annotations || piece.unit->futures.contains("annotations")) futures.insert("annotations");
  }
  const auto is_absent = [&](const std::string& dotted) { return !missing_part(missing, dotted).empty(); };
  const bool may_move = !missing.empty() && !may_catch_import_errors(closure);
  Group stars;
  Group standard;
  Group others;
  for (const std::string& module : closure.star_imports) {
    if (!is_absent(module)) stars.stars.insert(module);
  }
  for (const Global& global : closure.globals) {
    const std::string package = top_module(global.dotted);
    if (package.empty() || global.is_omitted) continue;
    const auto submodule = std::ranges::find_if(global.submodules, is_absent);
    const std::string import = missing_part(missing, submodule == global.submodules.end() ? global.dotted : *submodule);
    if (!import.empty() && std::ranges::none_of(global.uses, is_read_on_import) &&
        (may_move || fails_when_unbound(closure, vocabulary.builtins, global))) {
      const auto is_top_level = [](const Node* use) { return outermost_function(*use) == nullptr; };
      if (std::ranges::any_of(global.uses, is_top_level)) futures.insert("annotations");
      if (may_move) {
        move_into_functions(global);
      } else {
        omitted_[global.name] = import;
      }
      continue;
    }
    Group& group = vocabulary.standard_modules.contains(package) ? standard : others;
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

void ImportHeader::move_into_functions(const Global& global) {
  for (const Node* use : global.uses) {
    if (const Node* function = outermost_function(*use)) {
      local_imports_[&statement_to_precede(*use, *function)].merge(import_lines(global));
    }
  }
}

void ImportHeader::insert_local_imports(const syntax::Tree& tree, const Node& statement, syntax::Edits& edits) const {
  const auto lines = local_imports_.find(&statement);
  if (lines == local_imports_.end()) return;
  const std::string margin = syntax::indentation(tree, statement);
  const bool starts_line =
      statement.span.begin > margin.size() && tree.source()[statement.span.begin - margin.size() - 1] == '\n';
  for (const std::string& line : lines->second)
    edits.insert(statement.span.begin, line + (starts_line ? "\n" + margin : "; "));
}

}  // namespace kettlecorn::mine
