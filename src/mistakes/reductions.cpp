// Sums that take the wrong values, lose some, or are divided by the wrong count.
#include "mistakes/finder.hpp"

namespace kettlecorn::mistakes {
namespace {

void wrong_axis(Finder& f) {
  for (const Node* call : f.kernel_calls({"tl.sum"})) {
    const Node* axis = argument(*call, 1);
    if (axis == nullptr || !axis->is(Kind::integer)) continue;
    const char* other = axis->text() == "0" ? "1" : "0";
    f.add(*call, {{axis->span, other}},
          "`tl.sum` ran along the tile's axis {}, which mixes results that must stay apart. The reduced axis is {}.",
          other, axis->text());
  }
}

// Each `tl.sum(...) / count`.
Nodes means(const Finder& f) {
  Nodes found = f.in_kernels(Kind::bin_op, "/");
  std::erase_if(found,
                [](const Node* ratio) { return callee(left(*ratio)) != "tl.sum" || !right(*ratio).is(Kind::name); });
  return found;
}

void mean_over_block(Finder& f) {
  for (const Node* mean : means(f)) {
    for (const Node* span : f.kernel_calls({"tl.arange"})) {
      const Node* assignment = span->enclosing(Kind::assign);
      const Node* count = assignment == nullptr ? nullptr : bound_of(*assignment->child(Field::targets));
      if (count == nullptr || count->text() != right(*mean).text() || !Finder::function_of(*mean).contains(*span))
        continue;
      const Node& block = *argument(*span, 1);
      f.add(*mean, {{right(*mean).span, f.text(block)}},
            "I divided a sum by {}, the size of the block. The number of values in it is {}.", f.quoted(block),
            f.quoted(*count));
      break;
    }
  }
}

void unbiased_variance(Finder& f) {
  for (const Node* mean : means(f)) {
    if (target_of(*mean) != "variance") continue;
    const std::string& count = right(*mean).text();
    f.add(*mean, {{right(*mean).span, "(" + count + " - 1)"}},
          "I divided the sum of squares by `{0} - 1`. `variance` is their plain mean, so the divisor is `{0}`.", count);
  }
}

void overwritten_sum(Finder& f) {
  for (const Node* dot : f.kernel_calls({"tl.dot"})) {
    const Node* sum = argument(*dot, 2);
    if (sum == nullptr || !sum->is(Kind::name)) continue;
    f.add(*dot, {f.without_argument(*sum)},
          "each round of the loop replaced `{0}`, so only the last block's product was left. I pass `{0}` to `tl.dot`, "
          "which adds to it.",
          sum->text());
  }
  for (const Node* update : f.in_kernels(Kind::aug_assign, "+")) {
    const std::string name = f.text(*update->child(Field::target));
    f.add(*update, {{update->span, name + " = " + f.text(*update->child(Field::value))}},
          "each round of the loop replaced `{}`, so only the last one counted. It needs `+=`.", name);
  }
}

void missing_rescale(Finder& f) {
  for (const Node* product : f.in_kernels(Kind::bin_op, "*")) {
    const Node& sum = left(*product);
    const Node* update = product->enclosing(Kind::assign);
    if (!sum.is(Kind::name) || update == nullptr || product->enclosing(Kind::for_stmt) == nullptr ||
        !update->child(Field::targets)->is(Kind::name, sum.text()) ||
        !callee(value_of(right(*product))).starts_with("tl.exp"))
      continue;
    f.add(*product, {{product->span, sum.text()}},
          "`{}` kept its old scale when the running maximum rose, so earlier blocks weighed too much. I multiply it by "
          "{} before adding to it.",
          sum.text(), f.quoted(right(*product)));
  }
}

void missing_bias(Finder& f) {
  for (const Node* sum : f.in_kernels(Kind::bin_op, "+")) {
    const Node& bias = right(*sum);
    if (!bias.is(Kind::name) || !bias.text().ends_with("bias") || assignment_of(bias) == nullptr ||
        readers_of(bias).size() != 1)
      continue;
    f.add(*sum, {{sum->span, f.text(left(*sum))}, f.without_statement(*assignment_of(bias))},
          "I never added `{}`. I load it, and add it to {}.", bias.text(), f.quoted(left(*sum)));
  }
}

}  // namespace

Kinds reduction_kinds() {
  return {{"wrong_axis", {Reason::Values, Reason::Gradient, Reason::TritonCompile}, wrong_axis},
          {"mean_over_block", kWrongValues, mean_over_block},
          {"unbiased_variance", kWrongValues, unbiased_variance},
          {"overwritten_sum", kWrongValues, overwritten_sum},
          {"missing_rescale", kWrongValues, missing_rescale},
          {"missing_bias", {Reason::Values, Reason::Gradient, Reason::Insensitive}, missing_bias}};
}

}  // namespace kettlecorn::mistakes
