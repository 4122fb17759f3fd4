#include "syntax/prune.hpp"

#include <algorithm>

#include "syntax/edits.hpp"
#include "syntax/mutations.hpp"

namespace kettlecorn::syntax {
namespace {

std::set<const Node*> needed_statements(const Tree& tree, NameSet& needed) {
  NameSet imported;
  for (const Node* statement : tree.statements()) {
    if (is_import(*statement)) imported.merge(bound_names(*statement));
  }
  const Mutations mutations(tree);
  std::vector<std::pair<const Node*, NameSet>> providers;
  for (const Node* statement : tree.statements()) {
    NameSet provided = bound_names(*statement);
    // `torch.manual_seed(0)` and its like are a script's side effects, which no definition needs.
    for (const std::string& name : mutations.names(*statement)) {
      if (!imported.contains(name)) provided.insert(name);
    }
    providers.emplace_back(statement, std::move(provided));
  }
  std::set<const Node*> kept;
  for (bool grew = true; grew;) {
    grew = false;
    for (const auto& [statement, provided] : providers) {
      const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
      if (std::ranges::none_of(provided, is_needed) || !kept.insert(statement).second) continue;
      needed.merge(free_names(*statement));
      grew = true;
    }
  }
  return kept;
}

std::string pruned_import(const Tree& tree, const Node& statement, const NameSet& needed) {
  const std::vector<const Node*> all = statement.children(Field::names);
  std::vector<const Node*> aliases = all;
  std::erase_if(aliases, [&](const Node* alias) {
    return statement.text() != "__future__" && alias->text() != "*" && !needed.contains(bound_name(*alias));
  });
  if (aliases.empty()) return {};
  return aliases == all ? std::string(tree.source(tree.with_comments(statement))) : import_text(statement, aliases);
}

// The empty lines directly above an offset, two at most.
std::size_t blank_lines_before(const std::string& source, std::size_t offset) {
  std::size_t newlines = 0;
  while (newlines < 3 && newlines < offset && source[offset - newlines - 1] == '\n') ++newlines;
  return newlines == 0 ? 0 : newlines - 1;
}

}  // namespace

std::string keep_only(const Tree& tree, const NameSet& roots) {
  NameSet needed = roots;
  const std::set<const Node*> kept = needed_statements(tree, needed);
  std::string text;
  std::size_t gap = 0;
  for (const Node* statement : tree.statements()) {
    const Span span = tree.with_comments(*statement);
    gap = std::max(gap, blank_lines_before(tree.source(), span.begin));
    std::string piece;
    if (is_import(*statement)) {
      piece = pruned_import(tree, *statement, needed);
    } else if (kept.contains(statement)) {
      piece = tree.source(span);
    }
    if (piece.empty()) continue;
    text += std::string(text.empty() ? 0 : gap, '\n') + piece + '\n';
    gap = 0;
  }
  return text;
}

}  // namespace kettlecorn::syntax
