// In Python 2, `/` between integers rounds down. A slice of such code must do the same.
#pragma once

#include <vector>

#include "mine/unit.hpp"
#include "syntax/edits.hpp"

namespace kettlecorn::mine {

// Whether the file parsed only after Python 2's syntax was rewritten.
bool is_python_2(const Unit& unit);
// Whether it has something that Python 2 lacks.
bool needs_python_3(const Unit& unit);

// The `/` and `/=` in a statement that may have an integer on both sides.
std::vector<const Node*> integer_divisions(const Unit& unit, const Node& statement);
// Whether both sides surely are integers.
bool divides_integers(const Node& division);
// Writes it with `//` if they are, and otherwise as a call of `helper`.
void round_down(const syntax::Tree& tree, const Node& division, const std::string& helper, syntax::Edits& edits);

}  // namespace kettlecorn::mine
