// Everything that some definitions need: the statements to copy, and what each name in them stands for.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mine/repository.hpp"

namespace kettlecorn::mine {

// One module-level name of the slice: a variable of the repository, or something imported from outside it.
struct Entity {
  std::string name;    // the author's, until the cut makes names unique
  const Unit* unit;    // where it is defined or first imported; null for imports that only the task's own code needs
  std::string dotted;  // for an import: what it names
  bool is_from = false;
  NameSet submodules{};  // for `import a`: the `import a.b` that go with it
  std::vector<const Node*> uses{};
};

// A top-level statement of the slice.
struct Piece {
  const Unit* unit;
  const Node* statement;
  std::vector<std::pair<const Node*, Entity*>> references{};  // names, chains of attributes and definitions
  std::vector<std::pair<const Node*, Entity*>> imports{};     // aliases that become assignments, or vanish when null
  std::map<const Node*, Entity*> kept_imports{};              // aliases that bind a module-level name in place
  std::vector<const Node*> registrations{};                   // decorators to leave out
  std::vector<const Piece*> needs_first{};
  std::vector<const Unit*> needs_later{};
  Entity* options = nullptr;  // set when the statement parses the command line and gives way to its defaults
};

struct Closure {
  std::deque<Entity> entities;
  std::map<std::pair<std::size_t, const Node*>, Piece> pieces;  // by unit and position
  std::map<const Node*, Entity*> definitions;
  std::map<std::string, std::string> unbound;  // built-in and undefined names, with the reason when one is known
  NameSet star_imports;
  // Why the first root cannot stand alone.
  std::optional<std::string> obstacle;
};

// `modules` are imported in any case. The first root's name always means that root, even if its file binds it again.
Closure close_over(const Repository& repository, const std::vector<Definition>& roots, const NameSet& modules);

}  // namespace kettlecorn::mine
