// Functions in Python that any of a pair's launchers may call. Each of these adds one, and returns a call of it.
#pragma once

#include <vector>

#include "writer/launcher.hpp"

namespace kettlecorn::writer {

// `tensor.contiguous()`, which is quick if its axes from `second` on lie in memory before those from `first` on.
Expr transposed_copy(std::vector<KernelFunction>& functions, const Expr& tensor, int64_t first, int64_t second);

// A tensor descriptor with this block, of the tensor or, if that is not aligned, of a copy.
Expr descriptor_of(std::vector<KernelFunction>& functions, const Expr& tensor, std::vector<Expr> block);

}  // namespace kettlecorn::writer
