// Python's scoping rules: which occurrences of a name mean the module's variable.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "syntax/tree.hpp"

namespace kettlecorn::syntax {

using NameSet = std::set<std::string, std::less<>>;

// One occurrence of a module-level (or built-in) name.
struct GlobalUse {
  const Node* node;  // a name, definition, alias, handler, capture, or an identifier in `global`
  std::string_view name;
  bool reads;
  bool binds;
  bool deferred;  // inside a function, so it happens at a call and not when the statement runs
};

// The occurrences in a statement or expression, which is read as though it stood at the top of a module.
std::vector<GlobalUse> global_uses(const Node& code);
// The module-level and built-in names that the code reads, in its functions too.
NameSet free_names(const Node& code);
// The module-level names that running the statement binds.
NameSet bound_names(const Node& statement);

// The nodes that bind a variable of a function, lambda, class or comprehension; nested scopes are left out.
std::vector<const Node*> local_bindings(const Node& scope);
// The name that such a node binds.
std::string_view binding_name(const Node& binding);
// The function, lambda, class or comprehension whose variable `name` would mean at `place`; null for the module's.
const Node* scope_of(std::string_view name, const Node& place);

}  // namespace kettlecorn::syntax
