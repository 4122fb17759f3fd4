// Dead-code removal within one file.
#pragma once

#include <string>

#include "syntax/scopes.hpp"
#include "syntax/tree.hpp"

namespace kettlecorn::syntax {

// The file with only the top-level statements that `roots` need: those that bind or change a needed name, and so on.
// Imports lose their unused names; `from __future__` and star imports stay. Order, comments and layout are kept.
std::string keep_only(const Tree& tree, const NameSet& roots);

}  // namespace kettlecorn::syntax
