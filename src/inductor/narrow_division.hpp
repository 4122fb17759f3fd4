// LLVM does a division in 16 bits when it can tell that the numbers are small, and then packs a thread's elements in
// pairs. ptxas 12.8 and 12.9 lose the constant that is added to a second such pair (Triton's issue 11581), so the
// kernel is wrong on an H100 although its IR is right. With one element for each thread there is no second pair.
#pragma once

#include "syntax/tree.hpp"

namespace kettlecorn::inductor {

// Whether one of Inductor's kernels divides a number of known range by a constant that is no power of two.
bool has_narrow_division(const syntax::Node& function);

}  // namespace kettlecorn::inductor
