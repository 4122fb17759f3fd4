// A kernel stores its result in a new tensor. These tell where that may stand for a write into an old one.
#pragma once

#include "writer/trace.hpp"

namespace kettlecorn::writer {

// Whether, on some path, the variable `target` of a statement shares its tensor with another that is read later.
bool may_have_alias(const syntax::Node& statement, const syntax::Node& target);
// Whether the expression's tensor was made in this function, and has no other name.
bool is_private_tensor(const Trace& trace, const syntax::Node& expression);
// Whether something other than its result may show that this call or statement wrote into a tensor.
bool may_show_its_write(const Trace& trace, const syntax::Node& node);

}  // namespace kettlecorn::writer
