// A kernel stores its result in a new tensor. These tell where that may stand for a write into an old one.
#pragma once

#include "writer/trace.hpp"

namespace kettlecorn::writer {

// Whether, on some path, the variable `target` of a statement shares its tensor with another that is read later.
bool may_have_alias(const syntax::Node& statement, const syntax::Node& target);
// Whether the expression's tensor was made in this function, and has no other name.
bool is_private_tensor(const Trace& trace, const syntax::Node& expression);
// Whether the expression is a part or a view of a tensor that has another name.
bool is_part_of_another(const syntax::Node& expression);
// What a whole chain of calls such as `x.mul_(2).relu_()` writes into. Null for any other call, or inside a `copy_`.
const syntax::Node* written_tensor(const Trace& trace, const syntax::Node& call);
// Whether something other than its result may show that this call or statement wrote into a tensor.
bool may_show_its_write(const Trace& trace, const syntax::Node& node);

}  // namespace kettlecorn::writer
