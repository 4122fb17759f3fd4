// When an object may be left without an attribute: only if all code that depends on it then fails.
#pragma once

#include <map>
#include <set>
#include <string>

#include "mine/closure.hpp"

namespace kettlecorn::mine {

// The attribute of a top-level `config.root = ...` that may be left out, or null.
const Node* omissible_attribute(const Closure& closure, const Piece& piece);
// Leaves out each `self.metric = library.Accuracy()` in a constructor, where the library is missing.
void omit_members(Closure& closure, const NameSet& missing, std::map<std::string, std::string>& causes);
// Whether these classes could run without what their base would have given them, and compute something else.
bool may_do_without_base(const std::set<const Node*>& classes);

}  // namespace kettlecorn::mine
