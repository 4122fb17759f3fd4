#include "inductor/sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "inductor/python_text.hpp"
#include "spec/code_names.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::inductor {
namespace {

// An odd step changes what divides the size. The even ones are for models that need a multiple of something. A batch
// grows and other axes shrink, so that the second shape costs about as much to judge as the first.
Shape other_sizes(std::int64_t size, bool is_batch) {
  Shape sizes;
  for (const std::int64_t step : {3, 1, 2, 4, 8, 16, 32}) {
    if (is_batch && step == 3 && size < 8) continue;
    sizes.push_back(is_batch ? size + step : size - step);
    sizes.push_back(is_batch ? size - step : size + step);
  }
  sizes.push_back(2 * size);
  std::erase_if(sizes, [&](std::int64_t other) { return other < 2 || other > 2 * size; });
  return sizes;
}

}  // namespace

Generality less_general(Generality generality) {
  return generality == Generality::AnySize ? Generality::AnyBatch : Generality::Fixed;
}

std::vector<std::string> VariableSizes::free_symbols() const {
  std::vector<std::string> symbols;
  for (const auto& [symbol, formula] : definitions) {
    if (symbol == formula) symbols.push_back(symbol);
  }
  return symbols;
}

bool VariableSizes::appear_in(std::string_view code) const {
  return std::ranges::any_of(free_symbols(), [&](const std::string& symbol) {
    return substitute(code, {{symbol, ""}}) != code;
  });
}

std::vector<Shape> sizes_to_try(const Shape& shape, Generality generality) {
  std::vector<Shape> trials(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool wanted = generality == Generality::AnySize || (generality == Generality::AnyBatch && axis == 0);
    if (wanted && shape[axis] > 1) trials[axis] = other_sizes(shape[axis], axis == 0);
  }
  return trials;
}

std::string resized_task(std::string_view source, const std::vector<Shape>& shapes) {
  const auto texts = transformed(shapes, [](const Shape& shape) { return tuple_text(shape); });
  return fmt::format(
      "{}\n\nimport kettlecorn.worker.lower_resize as __resize__\n\nget_inputs = __resize__.resized(get_inputs, "
      "[{}])\n",
      source, join(texts, ", "));
}

std::string substitute(std::string_view formula, const std::map<std::string, std::string>& names) {
  std::string text;
  while (!formula.empty()) {
    const std::string word(formula.substr(0, std::max<std::size_t>(leading_name(formula).size(), 1)));
    text += names.contains(word) ? names.at(word) : word;
    formula.remove_prefix(word.size());
  }
  return text;
}

}  // namespace kettlecorn::inductor
