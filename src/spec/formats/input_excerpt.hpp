#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kettlecorn {

// A module's function that branches on `problem_id`, less its docstring and the branches that list only other problems,
// followed by the functions and constants that the rest uses. It is for reading, and need not run. Empty if the module
// has no such function.
std::string excerpt_for_problem(std::string_view module, std::string_view function, int64_t problem);

}  // namespace kettlecorn
