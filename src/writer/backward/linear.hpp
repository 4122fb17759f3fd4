// The adjoints of the linear terms: views, broadcasts, products and convolutions.
#pragma once

#include "writer/formula.hpp"

namespace kettlecorn::writer {

// The sum over `axes`, without the first `dropped` of them.
TermPtr summed(const TermPtr& gradient, const Axes& axes, int dropped);
// The gradient of a Move's operand.
TermPtr moved_back(const Term& move, const TermPtr& gradient);
// One factor of a product, from under its transpositions, and its gradient.
std::pair<TermPtr, TermPtr> factor_gradient(Evaluation& evaluation, const Term& product, size_t index,
                                            const TermPtr& gradient, const std::function<bool(const Term&)>& is_loaded);
// The gradient of a convolution's or a window's input, if that is one too. `shape` is the input's.
TermPtr adjoint_of(Evaluation& evaluation, const Term& window, const TermPtr& gradient, const TermPtr& shape);

}  // namespace kettlecorn::writer
