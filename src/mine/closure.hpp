// Everything that some definitions need: the statements to copy, and what each name in them stands for.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mine/gpu_code.hpp"
#include "mine/repository.hpp"
#include "mine/slice_text.hpp"

namespace kettlecorn::mine {

// One module-level name of the slice: a variable of the repository, or something imported from outside it.
struct Global {
  std::string name;    // as in the repository, until write_slice() makes names unique
  const Unit* unit;    // where it is defined or first imported; null for imports that only the task's own code needs
  std::string dotted;  // for an import: what it names
  bool is_from = false;
  NameSet submodules{};  // for `import a`: the `import a.b` that go with it
  std::vector<const Node*> uses{};
  bool is_for_task = false;  // our own text needs it
  bool is_omitted = false;   // only omitted pieces used it
};

// A top-level statement of the slice.
struct Piece {
  const Unit* unit;
  const Node* statement;
  std::vector<std::pair<const Node*, Global*>> references{};  // names, chains of attributes and definitions
  std::vector<std::pair<const Node*, Global*>> imports{};     // aliases that become assignments; null: removed
  std::map<const Node*, Global*> kept_imports{};              // aliases that bind a module-level name in place
  std::vector<const Node*> registrations{};                   // decorators to leave out
  std::vector<ExtensionBranch> extension_branches{};
  std::vector<std::pair<const Node*, Global*>> divisions{};  // of Python 2, each with its helper if it needs one
  // Modules that are searched by name, each with its classes and functions.
  std::map<const Node*, std::map<std::string, Global*>> modules{};
  std::vector<const Node*> omitted_members{};  // see omit_unloadable()
  std::vector<const Piece*> needs_first{};     // what must have run before it
  std::vector<const Unit*> needs_later{};      // the files that only its functions read
  std::vector<const Global*> changes{};        // the slice's objects that it was included for changing
  bool patches_library = false;
  bool is_registered = false;  // under a name that a configuration gives
  Global* options = nullptr;   // set if it parses the command line; it is replaced by the options' defaults
  bool is_omitted = false;     // see omit_unloadable()
};

struct Closure {
  std::deque<Global> globals;
  std::map<std::pair<std::size_t, const Node*>, Piece> pieces;  // by unit and position
  std::map<const Node*, Global*> definitions;
  std::map<std::string, std::string> unbound;  // built-in and undefined names, with the reason when one is known
  NameSet star_imports;
  std::string replaced_base;          // as in SliceText
  bool may_round_down = false;        // as in SliceText
  bool has_lazy_annotations = false;  // some name in an annotation is not bound
  // Why the first root cannot stand alone.
  std::optional<std::string> obstacle;
};

inline bool is_definition(const Node& node) { return node.is(Kind::class_def) || node.is(Kind::function_def); }

bool has_node(const Closure& closure, const auto& test) {
  return std::ranges::any_of(
      closure.pieces, [&](const auto& entry) { return std::ranges::any_of(entry.second.statement->walk(), test); });
}

// The outermost function whose body holds the node, or null.
const Node* outermost_function(const Node& node);

// The first root's name always means that root, even if its file binds it again.
Closure close_over(const Repository& repository, const SliceRequest& request);

}  // namespace kettlecorn::mine
