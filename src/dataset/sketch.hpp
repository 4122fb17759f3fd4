#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "syntax/tree.hpp"

namespace kettlecorn {

// A MinHash of the runs of tokens in a task's classes and functions. It does not depend on layout, comments,
// docstrings, annotations, the names that the file chooses, numbers, the style of imports, or the task's inputs.
using Sketch = std::array<uint16_t, 128>;

// Nothing if the file defines nothing.
std::optional<Sketch> sketch_text(const syntax::Tree& tree);

// Estimates the share of runs that two texts have in common (their Jaccard index).
double similarity(const Sketch& first, const Sketch& second);

}  // namespace kettlecorn
