#include "writer/contraction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "util/text.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using Labels = std::vector<std::string>;

Labels labels_in(std::string_view side, bool has_words) {
  std::string spaced;
  for (const char letter : replace_all(side, "...", ".")) {
    spaced += has_words ? std::string(1, letter) : fmt::format(" {} ", letter);
  }
  Labels labels;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!word.empty()) labels.emplace_back(word);
  }
  return labels;
}

// An ellipsis becomes labels that count from its end, since that is how it broadcasts.
void fill_ellipsis(Labels& labels, size_t count) {
  auto place = std::ranges::find(labels, ".");
  if (place == labels.end()) return;
  place = labels.erase(place);
  for (size_t i = 0; i < count; ++i) place = labels.insert(place, fmt::format(".{}", i));
}

bool has(const Labels& labels, const std::string& label) { return std::ranges::count(labels, label) > 0; }

TermPtr spread(const TermPtr& tensor, const Labels& own, const Labels& all) {
  Term moved = {
      .kind = Term::Kind::Move, .operands = {tensor}, .shape = Shape(all.size(), 1), .is_float = tensor->is_float};
  for (size_t i = 0; i < own.size(); ++i) {
    moved.axes.push_back(static_cast<int>(std::ranges::find(all, own[i]) - all.begin()));
    moved.shape[moved.axes.back()] = tensor->shape[i];
  }
  return std::make_shared<Term>(std::move(moved));
}

TermPtr summed(Evaluation& evaluation, const TermPtr& products, const Labels& all, const Labels& result) {
  Labels dims;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!has(result, all[i])) dims.push_back(std::to_string(i));
  }
  if (dims.empty()) return products;
  const auto literal = [&](std::string text) { return literal_value(evaluation.graph, std::move(text)); };
  const Operand sum =
      apply_primitive(evaluation, "_reduce", {{literal("'sum'"), products, literal("(" + join(dims, ", ") + ",)")}});
  return evaluation.term(apply_primitive(evaluation, "_squeeze", {{sum, literal("False")}}));
}

}  // namespace

TermPtr with_last_axes_swapped(const TermPtr& tensor) {
  Term moved = {
      .kind = Term::Kind::Move, .operands = {tensor}, .shape = tensor->shape, .axes = Axes(tensor->shape.size())};
  std::iota(moved.axes.begin(), moved.axes.end(), 0);
  std::iter_swap(moved.axes.rbegin(), moved.axes.rbegin() + 1);
  std::iter_swap(moved.shape.rbegin(), moved.shape.rbegin() + 1);
  return std::make_shared<Term>(std::move(moved));
}

TermPtr matmul(Evaluation& evaluation, const TermPtr& first, const TermPtr& second) {
  const std::string rows = first->shape.size() > 1 ? "m" : "";
  const std::string cols = second->shape.size() > 1 ? "n" : "";
  return contract(evaluation, fmt::format("...{0}k,...k{1}->...{0}{1}", rows, cols), false, first, second);
}

TermPtr contract(Evaluation& evaluation, const std::string& equation, bool has_words, const TermPtr& first,
                 const TermPtr& second) {
  const size_t comma = equation.find(',');
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos || comma > arrow) throw Unwritable(fmt::format("`einsum` with \"{}\"", equation));
  Labels a = labels_in(equation.substr(0, comma), has_words);
  Labels b = labels_in(equation.substr(comma + 1, arrow - comma - 1), has_words);
  Labels result = labels_in(equation.substr(arrow + 2), has_words);
  for (const auto& [labels, tensor] : {std::pair(&a, first), std::pair(&b, second)}) {
    const size_t named = labels->size() - std::ranges::count(*labels, ".");
    if (labels->empty() || (has(*labels, ".") ? tensor->shape.size() < named : tensor->shape.size() != named))
      throw Unwritable("a product with these arguments");
  }
  const auto hidden = [](const Labels& labels, const TermPtr& tensor) {
    return has(labels, ".") ? tensor->shape.size() + 1 - labels.size() : 0;
  };
  const bool has_open_front = a.front() == "." && result.size() > 0 && result.front() == ".";
  fill_ellipsis(result, std::max(hidden(a, first), hidden(b, second)));
  fill_ellipsis(a, hidden(a, first));
  fill_ellipsis(b, hidden(b, second));

  Labels all = result;
  bool is_product = first->is_float && second->is_float;
  for (const auto& [own, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    for (const std::string& label : *own) {
      if (std::ranges::count(*own, label) > 1) throw Unwritable(fmt::format("`einsum` with \"{}\"", equation));
      if (!has(all, label)) all.push_back(label);
      is_product &= has(result, label) || has(*other, label);
    }
    is_product &=
        std::ranges::any_of(*own, [&, other = other](const std::string& label) { return !has(*other, label); });
  }
  // A sum is quicker in the order of its larger operand's memory.
  const Labels& larger = a.size() >= b.size() ? a : b;
  Labels kept = larger;
  std::erase_if(kept, [&](const std::string& label) { return !has(result, label); });
  if (!is_product && kept == result && larger.size() == all.size()) all = larger;

  TermPtr products = evaluation.pointwise("*", {spread(first, a, all), spread(second, b, all)});
  products->fixes_rank = !has_open_front;
  if (!is_product || all.size() == result.size()) return summed(evaluation, products, all, result);
  products->kind = Term::Kind::Product;
  products->shape.resize(result.size());
  return products;
}

}  // namespace kettlecorn::writer
