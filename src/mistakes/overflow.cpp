// Formulas that are right on paper, and give infinity or NaN on some inputs.
#include <algorithm>

#include "mistakes/finder.hpp"

namespace kettlecorn::mistakes {
namespace {

void unshifted_softmax(Finder& f) {
  for (const Node* difference : f.in_kernels(Kind::bin_op, "-")) {
    const Node& peak = right(*difference);
    if (!peak.is(Kind::name) || callee(value_of(peak)) != "tl.max") continue;
    const Nodes readers = readers_of(peak);
    const auto is_subtracted = [](const Node* name) {
      return name->field == Field::right && name->parent()->is(Kind::bin_op, "-");
    };
    if (readers.front() != &peak || !std::ranges::all_of(readers, is_subtracted)) continue;
    std::vector<Change> changes = {f.without_statement(*assignment_of(peak))};
    for (const Node* reader : readers) changes.push_back({reader->parent()->span, f.text(left(*reader->parent()))});
    f.add(peak, changes,
          "I took exponentials of the values as they are, which leave the range of float32 for values far from 0. "
          "Subtracting the maximum first keeps them at most 1, and cancels in the result.");
  }
}

void ratio_of_exponentials(Finder& f) {
  for (const Node* call : f.kernel_calls({"libdevice.tanh", "tl.sigmoid"})) {
    const std::string wrong =
        callee(*call) == "tl.sigmoid"
            ? fmt::format("tl.exp({0}) / (1 + tl.exp({0}))", f.text(*argument(*call, 0)))
            : fmt::format("(tl.exp(2 * {0}) - 1) / (tl.exp(2 * {0}) + 1)", f.operand_text(*argument(*call, 0)));
    f.add(*call, {f.replacing(*call, wrong)},
          "I wrote {} as a ratio of exponentials. For a large input both overflow, and infinity over infinity is NaN. "
          "`{}` stays finite.",
          call->child(Field::func)->text(), callee(*call));
  }
}

void missing_epsilon(Finder& f) {
  for (const Node* root : f.kernel_calls({"tl.rsqrt", "tl.sqrt"})) {
    const Node& sum = *argument(*root, 0);
    if (!sum.is(Kind::bin_op, "+") || !right(sum).is(Kind::name) || !right(sum).text().ends_with("eps")) continue;
    f.add(sum, {{sum.span, f.text(left(sum))}},
          "I left {} out of the root, where it matters when {} is small. I add it.", f.quoted(right(sum)),
          f.quoted(left(sum)));
  }
}

}  // namespace

Kinds overflow_kinds() {
  return {{"unshifted_softmax", kWrongValues, unshifted_softmax},
          {"ratio_of_exponentials", kWrongValues, ratio_of_exponentials},
          {"missing_epsilon", kWrongValues, missing_epsilon}};
}

}  // namespace kettlecorn::mistakes
