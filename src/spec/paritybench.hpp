// KernelBook's rows import `_paritybench_helpers`, which nobody can install. Workers have a module of that name, so a
// task keeps its text, and with that its hashes, for as long as it stays inside Kettlecorn.
#pragma once

#include <string>
#include <string_view>

namespace kettlecorn {

// The text with the definitions that it uses in the place of `from _paritybench_helpers import ...`.
std::string with_own_helpers(std::string_view source);

}  // namespace kettlecorn
