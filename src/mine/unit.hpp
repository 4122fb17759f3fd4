// One file of a repository, with an index of what its top level binds.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "syntax/scopes.hpp"
#include "syntax/tree.hpp"

namespace kettlecorn::mine {

using syntax::Field;
using syntax::Kind;
using syntax::NameSet;
using syntax::Node;

struct Binding {
  // When the binding happens; a later origin is consulted only if no earlier one binds the name.
  enum class Origin : std::uint8_t { on_import, in_script, in_function };

  const Node* node;       // the name, definition or alias that binds
  const Node* statement;  // what a slice copies to get this binding
  bool conditional;       // it may not happen, so earlier bindings still count
  Origin origin;
};

// A Python file, or a snippet that no file can import: one block of Python in a document, or a file of substitutes.
struct Unit {
  Unit(std::string path, syntax::Tree tree, bool is_snippet);

  std::string path;  // relative to the root
  syntax::Tree tree;
  bool is_snippet;
  std::size_t index = 0;  // among the repository's units

  // What runs on import: no `__main__` block, training loop or `if TYPE_CHECKING`.
  std::vector<const Node*> statements;
  std::map<std::string, std::vector<Binding>, std::less<>> bindings;
  std::vector<Binding> star_imports;
  NameSet futures;  // from `from __future__ import`
};

// A class or function of the repository.
struct Definition {
  const Unit* unit = nullptr;
  const Node* node = nullptr;

  bool operator==(const Definition&) const = default;
};

struct Mention {
  const Unit* unit;
  const Node* node;  // an expression
};

// The bindings of a variable in a function's or class's own scope.
std::vector<Binding> scope_bindings(const Node& scope, std::string_view name);
// The name of the method or function that a call calls: "b" for `a.b()` and for `b()`; empty for other nodes.
std::string_view callee_name(const Node& call);
// `loss.backward()` or `optimizer.step()`.
bool is_training_step(const Node& call);
bool is_in_annotation(const Node& node);
// For a name or attribute, the longest chain of attributes that starts with it.
const Node& whole_chain(const Node& node);

}  // namespace kettlecorn::mine
