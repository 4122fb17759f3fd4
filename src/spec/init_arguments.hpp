#pragma once

#include <optional>
#include <string>

#include "syntax/tree.hpp"

namespace kettlecorn {

// The plain list that stands for the `[args, kwargs]` of KernelBook's get_init_inputs().
struct FlatArguments {
  syntax::Span span;  // of the old value
  std::string text;
  // A constructor for a subclass, if the class's own does not take all of them by position.
  std::optional<std::string> adapter;
};

// Nothing unless the function returns `[args, kwargs]`, written out.
std::optional<FlatArguments> flatten_init_arguments(const syntax::Tree& task, const std::string& entry_point);

}  // namespace kettlecorn
