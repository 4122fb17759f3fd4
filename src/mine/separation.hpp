// Makes the sizes of a plan differ again, after it was found with all of them equal.
#pragma once

#include <optional>

#include "mine/search.hpp"

namespace kettlecorn::mine {

// Gives each group of sizes that must be equal a size of its own. Nothing if no two axes of the inputs come apart: such
// a plan runs only by accident, and would hide a kernel that confuses them.
std::optional<Attempt> with_sizes_apart(Attempt attempt, Probe& probe);

}  // namespace kettlecorn::mine
