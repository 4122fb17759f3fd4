// What running one of a file's top-level statements may change in place, as far as that file alone tells.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "syntax/scopes.hpp"
#include "syntax/tree.hpp"

namespace kettlecorn::syntax {

// It follows aliases, and the file's functions where they are called for no result. In doubt, a thing is changed.
class Mutations {
 public:
  explicit Mutations(const Tree& tree);

  // The module-level names whose objects change: `x.a = 1`, `x.append(1)`, `nn.init.zeros_(x)`, `fill(x)`,
  // `@x.register`.
  const NameSet& names(const Node& statement) const { return names_.at(&statement); }
  // The dotted names that any statement assigns in what the file imports: `nn.Linear = Other`.
  const NameSet& patches() const { return patches_; }

 private:
  struct Search {
    NameSet names;
    std::set<const Node*> aliases;
    std::map<const Node*, bool> changes_arguments;
  };

  // Both tell whether a function's own variable is among what changes.
  bool run(const Node& code, Search& search, int depth);
  bool change(const Node& object, Search& search, int depth) const;
  std::vector<const Node*> changed_by_call(const Node& call, Search& search, int depth);
  void decorate(const Node& decorator, Search& search);
  void note_patch(const Node& object, const std::string& attribute);
  const std::vector<const Node*>& bindings_of(const Node& name) const;

  std::map<std::string_view, std::vector<const Node*>> bindings_;
  std::map<const Node*, NameSet> names_;
  NameSet patches_;
};

// The expressions whose objects, or parts of them, a binding gives another name: `a = B`, `for a in B.values()`.
std::vector<const Node*> aliased_by(const Node& binder);
// PyTorch's convention, as in `add_`.
bool is_in_place(std::string_view function);
// Whether the node is in the body of a function or lambda that `code` holds.
bool runs_later(const Node& node, const Node& code);

}  // namespace kettlecorn::syntax
