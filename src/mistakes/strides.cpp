// Addresses that do not match how a tensor lies in memory, or which part of it a program has.
#include <algorithm>

#include "mistakes/finder.hpp"

namespace kettlecorn::mistakes {
namespace {

void view_not_copied(Finder& f) {
  for (const Node* method : f.in_launchers(Kind::attribute, "contiguous")) {
    const Node& view = *method->child(Field::value);
    const bool is_moved =
        view.is(Kind::attribute, "mT") || (view.is(Kind::call) && view.child(Field::func)->text() == "movedim");
    if (!is_moved) continue;
    f.add(view, {{method->parent()->span, f.text(view)}},
          "{} only changes strides, while the kernel computes offsets as if the elements lay in the new order. "
          "`.contiguous()` moves them.",
          f.quoted(view));
  }
}

bool is_strided(const Node& term) {
  return term.is(Kind::bin_op, "*") && right(term).is(Kind::name) && right(term).text().starts_with("stride_");
}

void swapped_strides(Finder& f) {
  for (const Node* sum : f.in_kernels(Kind::bin_op, "+")) {
    if (!left(*sum).is(Kind::bin_op, "+") || !is_strided(right(*sum)) || !is_strided(right(left(*sum)))) continue;
    const Node& first = right(left(*sum));
    const Node& second = right(*sum);
    f.add(*sum, {{right(first).span, right(second).text()}, {right(second).span, right(first).text()}},
          "two strides were swapped. {} steps by {}, and {} by {}.", f.quoted(left(first)), f.quoted(right(first)),
          f.quoted(left(second)), f.quoted(right(second)));
  }
}

// `pointer + cols * K + inner[:, None]`
void transposed_operand(Finder& f) {
  for (const Node* load : f.kernel_calls({"tl.load"})) {
    const Node& address = *argument(*load, 0);
    if (!address.is(Kind::bin_op, "+") || !left(address).is(Kind::bin_op, "+") ||
        !f.text(right(address)).ends_with("[:, None]"))
      continue;
    const Node& start = right(left(address));
    const Node* count = start.is(Kind::bin_op, "*") ? bound_of(left(start)) : nullptr;
    if (count == nullptr) continue;
    const std::string wrong = fmt::format("{} * {} + {}", f.text(right(address)), count->text(), f.text(left(start)));
    f.add(*load, {{{start.span.begin, address.span.end}, wrong}},
          "I read `{0}` as if its shape were ({1}, {2}), but it lies as ({2}, {1}). Its offset is `{3} + {4}`.",
          tensor_of(address), f.text(right(start)), count->text(), f.text(start), f.text(right(address)));
  }
}

void wrong_row_length(Finder& f) {
  for (const Node* product : f.in_kernels(Kind::bin_op, "*")) {
    const Node& length = right(*product);
    const Node* count = bound_of(left(*product));
    if (count == nullptr || !length.is(Kind::name) || length.text() == count->text() ||
        length.text().starts_with("stride_") || length.text().starts_with("STRIDE") ||
        !product->parent()->is(Kind::bin_op, "+"))
      continue;
    // In `(rows * height + h) * width` the length is not yet a number of elements.
    const auto is_scaled = [&](const Node& outer) {
      return outer.is(Kind::bin_op, "*") && &outer != product && outer.contains(*product);
    };
    if (std::ranges::any_of(Finder::function_of(*product).walk(), is_scaled)) continue;
    f.add(*product, {{length.span, count->text()}},
          "I multiplied {} by {}, which is how many of them there are. Each is {} elements after the last.",
          f.quoted(left(*product)), f.quoted(*count), f.quoted(length));
  }
}

void missing_block_offset(Finder& f) {
  for (const Node* sum : f.in_kernels(Kind::bin_op, "+")) {
    const Node& start = left(*sum);
    if (!start.is(Kind::bin_op, "*") || !is_block_size(right(start)) || target_of(*sum).empty()) continue;
    f.add(*sum, {{start.span, f.operand_text(left(start))}},
          "`{}` started at the block's number and not at its first element, so the blocks overlapped and never reached "
          "the end. The number must be multiplied by {}.",
          target_of(*sum), f.quoted(right(start)));
  }
}

void swapped_grid_axes(Finder& f) {
  for (const auto& [launch, kernel] : f.launches()) {
    const Node& grid = value_of(*launch->child(Field::func)->child(Field::slice));
    const Nodes axes = grid.children(Field::elts);
    if (axes.size() != 2) continue;
    f.add(grid, {{axes[0]->span, f.text(*axes[1])}, {axes[1]->span, f.text(*axes[0])}},
          "the grid's two axes were not in the order in which `{}` reads them. {} comes first.", kernel->text(),
          f.quoted(*axes[0]));
  }
}

}  // namespace

Kinds stride_kinds() {
  return {{"view_not_copied", kWrongPlaces, view_not_copied},
          {"swapped_strides", kWrongPlaces, swapped_strides},
          {"transposed_operand", kWrongPlaces, transposed_operand},
          {"wrong_row_length", kWrongPlaces, wrong_row_length},
          {"missing_block_offset", kWrongPlaces, missing_block_offset},
          {"swapped_grid_axes", kWrongPlaces, swapped_grid_axes}};
}

}  // namespace kettlecorn::mistakes
