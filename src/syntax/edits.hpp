// Changes to source text by span, so that everything else keeps its comments and layout.
#pragma once

#include <string>
#include <vector>

#include "syntax/tree.hpp"

namespace kettlecorn::syntax {

// Spans refer to the tree's original source, whatever the order of the calls. An edit that lies inside a replaced span
// is ignored; edits that overlap in part are an InternalError. The tree must outlive this object.
class Edits {
 public:
  explicit Edits(const Tree& tree) : tree_(&tree) {}

  void replace(Span span, std::string text);
  void insert(std::uint32_t offset, std::string text);
  // Changes a name, the name of a definition, or the name that an alias, handler or `global` binds.
  void rename(const Node& node, const std::string& name);
  // Removes a statement with its comments and its lines. A block that would be left empty gets `pass`.
  void remove_statement(const Node& statement);
  // Moves a nested statement to the left margin, leaving the insides of strings as they are.
  void dedent(const Node& statement);

  std::string apply() const;
  // Only this part of the source, with the edits that fall inside it.
  std::string apply(Span part) const;

 private:
  struct Edit {
    Span span;
    std::string text;
  };

  const Tree* tree_;
  std::vector<Edit> edits_;
  std::vector<const Node*> removed_;
};

// The text of an import statement with only these of its aliases.
std::string import_text(const Node& statement, const std::vector<const Node*>& aliases);
// The white space before the first code on a node's line.
std::string indentation(const Tree& tree, const Node& node);
// A Python string literal for UTF-8 text.
std::string quote(std::string_view text);

}  // namespace kettlecorn::syntax
