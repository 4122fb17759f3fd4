// The operators that Inductor leaves to PyTorch, written with public names only.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn::inductor {

// `target` is as Inductor writes it, such as "torch.ops.aten.sort.stable". The arguments are source text, those given
// by keyword last. Throws CannotEmit for a private operator with no public form.
std::string library_call(std::string_view target, const std::vector<std::string>& arguments);

}  // namespace kettlecorn::inductor
