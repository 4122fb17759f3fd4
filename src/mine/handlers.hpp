// A `try` that caught the failure of what a slice leaves out would compute something else for want of a package.
#pragma once

#include <vector>

#include "mine/closure.hpp"
#include "syntax/edits.hpp"

namespace kettlecorn::mine {

// Whether some `try` calls the slice's own code and would catch its failure to import something.
bool may_catch_import_errors(const Closure& closure);
// The same, where a substitute raises that error for what only the real package does.
bool may_catch_a_substitutes_refusal(const Closure& closure);
// The same, for its failure to find an attribute.
bool may_catch_attribute_errors(const Closure& closure);
bool is_in_try_for_attribute_errors(const Node& node);
// Whether using the name is sure to fail once nothing binds it, given let_name_errors_pass(): no built-in, star import
// or handler steps in.
bool fails_when_unbound(const Closure& closure, const NameSet& builtins, const Global& global);
// Gives an `except NameError: raise` to each `try` of the piece that catches everything, and may come to a lacking
// name.
void let_name_errors_pass(const Closure& closure, const Piece& piece, const NameSet& lacking, syntax::Edits& edits);

}  // namespace kettlecorn::mine
