// Kernels that differ only after their main loop, as a product with several epilogues, share that loop as a function.
#pragma once

#include <optional>
#include <string>

#include "writer/code.hpp"

namespace kettlecorn::writer {

// The statements up to the end of the first loop, returning what the rest reads. Nothing if there is no loop.
std::optional<Function> main_loop(const Function& kernel);
// The kernel with a call of `function` in the place of those statements.
Function with_call_of_main_loop(const Function& kernel, const std::string& function);

}  // namespace kettlecorn::writer
