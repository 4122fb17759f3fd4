// A pair is judged with some arguments of its constructor, and must be right or raise with all others. So a launcher
// checks what it assumes of a layer, unless the constructor's text shows that the layer is always made so.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "writer/trace.hpp"

namespace kettlecorn::writer {

// If `expression` always is a layer of the class that was seen: the parameters of that class's constructor that are
// given anything but a literal. For an nn.Sequential of unknown length, "args" is among them.
std::optional<std::vector<std::string>> uncertain_parameters(const Trace& trace, const syntax::Node& expression);

// Numbers, strings and None, tuples of them, and arithmetic on those with `math` and `float`.
bool is_literal(const syntax::Node& expression);

}  // namespace kettlecorn::writer
