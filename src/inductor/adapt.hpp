// Rewrites the statements of a task that could not stay in its candidate as they are.
#pragma once

#include <string>

#include "inductor/trace.hpp"
#include "syntax/tree.hpp"

namespace kettlecorn::inductor {

// The task's source with a public function for `torch._assert`, and without the model's `self.forward = ...` or
// `Model.forward = ...`, which would hide the candidate's `forward`.
std::string adapted_source(const syntax::Tree& task, const Trace& trace);

}  // namespace kettlecorn::inductor
