// Which methods of a task's classes only its `forward` needs.
#pragma once

#include <set>
#include <string>

#include "syntax/tree.hpp"

namespace kettlecorn::inductor {

// The methods of top-level classes that building, moving, saving and loading `entry_point` cannot reach. A method is
// reached if it is in `ran` (by qualified name), if Python or PyTorch calls it by itself, or if reached code names it.
std::set<const syntax::Node*> unneeded_methods(const syntax::Tree& task, const std::string& entry_point,
                                               const std::set<std::string>& ran);

}  // namespace kettlecorn::inductor
