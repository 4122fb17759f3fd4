// Leaves out of a slice the top-level statements that fail, if only functions need them. Those functions then fail when
// they are called, and the rest of the slice is not lost with them.
#pragma once

#include <map>
#include <string>

#include "mine/closure.hpp"

namespace kettlecorn::mine {

// Marks the pieces as omitted. Returns the names and attributes that stay unbound, each with its cause.
// A constructor's `self.name = ...` that needs a missing package is left out too, and listed as "self.name".
std::map<std::string, std::string> omit_unloadable(Closure& closure, const SliceRequest& request,
                                                   const NameSet& builtins);

}  // namespace kettlecorn::mine
