#include "writer/backward/linear.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "writer/backward/derivative.hpp"
#include "writer/contraction.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Term::Kind;

Axes first_axes(size_t count) {
  Axes axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

struct Factor {
  TermPtr term;
  Axes axes;  // of the product, for each of its own
};

Factor factor_of(const Term& product, size_t index, const std::function<bool(const Term&)>& is_loaded) {
  Factor factor = {product.operands[index], first_axes(product.operands[index]->shape.size())};
  while (factor.term->kind == Kind::Move && !is_loaded(*factor.term) && !has_axis(factor.term->axes, -1)) {
    Axes inner;
    for (const int axis : factor.term->axes) inner.push_back(factor.axes[axis]);
    factor = {factor.term->operands[0], inner};
  }
  return factor;
}

std::string labels(const Axes& axes) { return fmt::format("{}", fmt::join(axes, " ")); }

TermPtr rows_of(const TermPtr& tensor) {
  const int64_t width = tensor->shape.back();
  return made({.op = std::string(kRowsOf), .operands = {tensor}, .shape = {elements(tensor->shape) / width, width}});
}

bool is_all_ones(Evaluation& evaluation, const HostValue& setting) {
  return evaluation.host(apply_primitive(evaluation, "_all_ones", {{setting}})).code.is_atom("True");
}

}  // namespace

TermPtr summed(const TermPtr& gradient, const Axes& axes, int dropped) {
  if (axes.empty()) return gradient;
  const int rank = static_cast<int>(gradient->shape.size());
  const bool is_leading = std::ssize(axes) == dropped;
  Term sum = {.kind = Kind::Reduce, .op = "sum", .operands = {gradient}, .shape = gradient->shape, .axes = axes};
  sum.fixes_rank = !is_leading && (dropped > 0 || axes.front() + std::ssize(axes) != rank);
  sum.has_open_front = is_leading;
  for (const int axis : axes) sum.shape[axis] = 1;
  if (dropped == 0) return made(std::move(sum));
  Term squeezed = {.kind = Kind::Move, .shape = {sum.shape.begin() + dropped, sum.shape.end()}};
  for (int axis = 0; axis < rank; ++axis) squeezed.axes.push_back(std::max(axis - dropped, -1));
  squeezed.operands = {made(std::move(sum))};
  return made(std::move(squeezed));
}

TermPtr moved_back(const Term& move, const TermPtr& gradient) {
  Term back = {.kind = Kind::Move,
               .operands = {gradient},
               .shape = move.operands[0]->shape,
               .axes = Axes(move.shape.size(), -1),
               .fixes_rank = move.fixes_rank};
  for (size_t axis = 0; axis < move.axes.size(); ++axis) {
    if (move.axes[axis] >= 0) back.axes[move.axes[axis]] = static_cast<int>(axis);
  }
  return made(std::move(back));
}

std::pair<TermPtr, TermPtr> factor_gradient(Evaluation& evaluation, const Term& product, size_t index,
                                            const TermPtr& gradient,
                                            const std::function<bool(const Term&)>& is_loaded) {
  const Factor own = factor_of(product, index, is_loaded);
  const Factor other = factor_of(product, 1 - index, is_loaded);
  const Axes result = first_axes(product.shape.size());
  // An axis along which the factor is broadcast is summed over, and then put back.
  Term spread = {.kind = Kind::Move, .shape = own.term->shape, .fixes_rank = true};
  Axes kept;
  for (size_t i = 0; i < own.axes.size(); ++i) {
    if (own.term->shape[i] == 1 && has_axis(result, own.axes[i]) && product.shape[own.axes[i]] > 1) continue;
    kept.push_back(own.axes[i]);
    spread.axes.push_back(static_cast<int>(i));
  }
  const Axes front(result.begin(), result.end() - 1);
  const bool is_weight = !front.empty() && without(result, kept) == front && kept.size() == 2 &&
                         other.axes == joined(front, without(kept, result));
  TermPtr found;
  if (is_weight) {
    const bool is_transposed = kept[0] != result.back();
    found = contract(evaluation, "mi,mj->ij", false, rows_of(is_transposed ? other.term : gradient),
                     rows_of(is_transposed ? gradient : other.term));
  } else {
    // The left operand has the result's first axis that is not a batch's.
    const Axes free = without(kept, without(result, without(result, other.axes)));
    const bool is_left = !free.empty() && has_axis(result, free.front());
    found = contract(evaluation,
                     fmt::format("{},{}->{}", labels(is_left ? result : other.axes),
                                 labels(is_left ? other.axes : result), labels(kept)),
                     true, is_left ? gradient : other.term, is_left ? other.term : gradient);
    if (found->kind == Kind::Product) found->fixes_rank = product.fixes_rank;
  }
  if (kept.size() == own.axes.size()) return {own.term, found};
  spread.operands = {found};
  return {own.term, made(std::move(spread))};
}

TermPtr adjoint_of(Evaluation& evaluation, const Term& window, const TermPtr& gradient, const TermPtr& shape) {
  Term adjoint = window;
  adjoint.operands[0] = gradient;
  adjoint.shape = shape->shape;
  adjoint.name.clear();
  adjoint.operation.reset();
  if (window.kind == Kind::Window) {
    const bool mirrors = window.op == "depthwise" && is_all_ones(evaluation, window.options.at("stride"));
    if (window.op != "flip" && window.op != "roll" && !mirrors) return nullptr;
    adjoint.is_adjoint = true;
    return made(std::move(adjoint));
  }
  const bool is_grouped = window.op.starts_with("grouped");
  if (window.op.ends_with("transposed")) {
    adjoint.op = is_grouped ? "grouped" : "plain";
    adjoint.options.erase("output_padding");
    return made(std::move(adjoint));
  }
  if (!window.options.at("dilation").code.is_atom("1") && !is_all_ones(evaluation, window.options.at("stride"))) {
    throw Unwritable("the gradient of a convolution that is both dilated and strided");
  }
  adjoint.op = is_grouped ? "grouped_transposed" : "transposed";
  adjoint.operands.push_back(shape);
  return made(std::move(adjoint));
}

}  // namespace kettlecorn::writer
