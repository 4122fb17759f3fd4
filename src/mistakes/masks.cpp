// Edges: the last block of an axis that its size does not fill.
#include "mistakes/finder.hpp"

namespace kettlecorn::mistakes {
namespace {

void unmasked(Finder& f, std::string_view function, const char* verb) {
  for (const Node* access : f.kernel_calls({function})) {
    const Node* mask = syntax::keyword_argument(*access, "mask");
    if (mask == nullptr) continue;
    std::vector<Change> changes = {f.without_argument(*mask->parent())};
    if (const Node* other = syntax::keyword_argument(*access, "other"))
      changes.push_back(f.without_argument(*other->parent()));
    f.add(*access, changes, "the {} of `{}` had no mask, so lanes past the edge {} too. I mask it with {}.",
          function.substr(3), tensor_of(*argument(*access, 0)), verb, f.quoted(*mask));
  }
}

void unmasked_load(Finder& f) { unmasked(f, "tl.load", "read"); }
void unmasked_store(Finder& f) { unmasked(f, "tl.store", "wrote"); }

void inclusive_bound(Finder& f) {
  for (const Node* comparison : f.in_kernels(Kind::compare, "<")) {
    if (!is_index(left(*comparison)) || !right(*comparison).is(Kind::name)) continue;
    const std::string wrong = f.text(left(*comparison)) + " <= " + f.text(right(*comparison));
    f.add(*comparison, {{comparison->span, wrong}},
          "`{}` lets one lane too many through, since positions count from 0. It must be {}.", wrong,
          f.quoted(*comparison));
  }
}

void half_mask(Finder& f) {
  for (const Node* both : f.in_kernels(Kind::bin_op, "&")) {
    if (both->parent()->is(Kind::bin_op) || !left(*both).is(Kind::compare) || !right(*both).is(Kind::compare) ||
        !is_index(*both))
      continue;
    if (f.text(left(left(*both))) == f.text(left(right(*both)))) continue;
    for (const auto& [kept, lost] : {std::pair(&left(*both), &right(*both)), {&right(*both), &left(*both)}}) {
      f.add(*both, {{both->span, f.text(*kept)}},
            "a mask checked only {}, but the tile can pass the edge along its other axis too. I add {}.",
            f.quoted(*kept), f.quoted(*lost));
    }
  }
}

void grid_rounded_down(Finder& f) {
  for (const auto& [launch, kernel] : f.launches()) {
    for (const Node& call : value_of(*launch->child(Field::func)->child(Field::slice)).walk()) {
      if (callee(call) != "triton.cdiv") continue;
      const std::string wrong = f.operand_text(*argument(call, 0)) + " // " + f.operand_text(*argument(call, 1));
      f.add(
          call, {f.replacing(call, wrong)},
          "the grid had `{}`, which rounds down, so no program took the last, partial block. `triton.cdiv` rounds up.",
          wrong);
    }
  }
}

// Each `tl.where` that replaces the lanes past an edge.
Nodes paddings(const Finder& f) {
  Nodes found = f.kernel_calls({"tl.where"});
  std::erase_if(found, [&](const Node* call) {
    const Node& condition = value_of(*argument(*call, 0));
    const std::string padding = f.text(*argument(*call, 2));
    return !condition.is(Kind::compare, "<") || !is_index(condition) ||
           (padding != "0.0" && padding != R"(float("-inf"))");
  });
  return found;
}

void padding_in_sum(Finder& f) {
  for (const Node* call : paddings(f)) {
    if (!argument(*call, 2)->is(Kind::real)) continue;
    f.add(*call, {f.replacing(*call, f.text(*argument(*call, 1)))},
          "the lanes past the edge went into a sum, and {} is not 0 there. I set them to 0 with `tl.where` first.",
          f.quoted(*argument(*call, 1)));
  }
}

void zero_for_minus_infinity(Finder& f) {
  Nodes fills;
  for (const Node* call : paddings(f)) {
    if (!target_of(*call).empty()) fills.push_back(argument(*call, 2));
  }
  for (const Node* keyword : f.in_kernels(Kind::keyword, "other")) fills.push_back(keyword->child(Field::value));
  for (const Node* fill : fills) {
    if (callee(*fill) != "float") continue;
    f.add(*fill, {{fill->span, "0.0"}},
          "I filled the lanes past the edge with 0, which counts as a real value in a maximum or an exponential. They "
          "need `-inf`.");
  }
}

}  // namespace

Kinds mask_kinds() {
  return {{"unmasked_load", kWrongPlaces, unmasked_load},
          {"unmasked_store", kWrongPlaces, unmasked_store},
          {"inclusive_bound", kWrongPlaces, inclusive_bound},
          {"half_mask", kWrongPlaces, half_mask},
          {"grid_rounded_down", kWrongPlaces, grid_rounded_down},
          {"padding_in_sum", kWrongValues, padding_in_sum},
          {"zero_for_minus_infinity", kWrongValues, zero_for_minus_infinity}};
}

}  // namespace kettlecorn::mistakes
