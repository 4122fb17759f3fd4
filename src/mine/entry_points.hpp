// What a task can call besides `forward`: another method of a class that has none, or a plain function.
#pragma once

#include <string>
#include <vector>

#include "mine/catalog.hpp"
#include "syntax/edits.hpp"

namespace kettlecorn::mine {

// Whether a library's base class, or an assignment, may give it a `forward`.
bool may_inherit_forward(const ClassInfo& info);
// The methods that compute on tensors, best first. None if the class has a `forward`, or is an abstract base.
std::vector<std::string> other_entry_points(const ClassInfo& info, bool has_subclasses);
// Gives the class a `forward` that calls `method`. A `__call__` is renamed, since it would come before any `forward`.
void add_forward(const Definition& owner, const Definition& method, syntax::Edits& edits);

// Whether a top-level function computes with torch on its arguments, and does nothing else.
bool is_tensor_function(const Repository& repository, const Definition& function);
// A module class whose `forward` has the function's parameters and body.
std::string as_module(const Definition& function, const std::string& class_name);

}  // namespace kettlecorn::mine
