// `matmul` and `einsum` of two tensors, as terms.
#pragma once

#include <string>

#include "writer/formula.hpp"

namespace kettlecorn::writer {

TermPtr with_last_axes_swapped(const TermPtr& tensor);
TermPtr matmul(Evaluation& evaluation, const TermPtr& first, const TermPtr& second);
// A product if each operand has an axis of the result that the other lacks; otherwise a multiplication and a sum.
// With `has_words`, axes are separated by spaces, as in einops.
TermPtr contract(Evaluation& evaluation, const std::string& equation, bool has_words, const TermPtr& first,
                 const TermPtr& second);

}  // namespace kettlecorn::writer
