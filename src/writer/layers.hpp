// A library's layer is called as `layer(x)`, as `layer.forward(x)`, or from a subclass as `super().forward(x)`.
#pragma once

#include <string>

#include "writer/source_edits.hpp"

namespace kettlecorn::writer {

// The expression for the layer that a call's function stands for.
std::string layer_text(const SourceEdits& edits, const syntax::Node& function);
// Gives a class that inherits `forward` from a layer with one input a `forward` of its own, which calls that one.
void add_own_forward(const syntax::Tree& task, const syntax::Node& definition, syntax::Edits& edits);

}  // namespace kettlecorn::writer
