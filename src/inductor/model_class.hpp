// The task's class as `<Name>New`, with only the code of the task that its constructor needs.
#pragma once

#include <string>

#include "inductor/forward.hpp"
#include "inductor/trace.hpp"
#include "syntax/parser.hpp"

namespace kettlecorn::inductor {

// A Python file, imports included, that lacks only `call` and the checks. It binds none of fixed_names() to anything
// but what a candidate means by them.
std::string write_model_class(const syntax::Tree& task, const Trace& trace, const Forward& forward, Parser& parser);

}  // namespace kettlecorn::inductor
