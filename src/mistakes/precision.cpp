// Types that are too narrow.
#include <algorithm>

#include "mistakes/finder.hpp"

namespace kettlecorn::mistakes {
namespace {

Change in_float16(const Finder& f, const Node& value) {
  return {value.span, f.operand_text(value) + ".to(tl.float16)"};
}

void half_product(Finder& f) {
  if (f.pair.precision != Precision::Fp32) return;
  for (const Node* dot : f.kernel_calls({"tl.dot"})) {
    if (!argument(*dot, 0)->is(Kind::name)) continue;
    f.add(*dot, {in_float16(f, *argument(*dot, 0)), in_float16(f, *argument(*dot, 1))},
          "I cast the operands of `tl.dot` to float16, which is narrower than the task allows. They go in as float32.");
  }
}

void half_sum(Finder& f) {
  if (f.pair.precision != Precision::Fp32) return;
  for (const Node* sum : f.kernel_calls({"tl.sum"})) {
    f.add(
        *sum, {in_float16(f, *argument(*sum, 0))},
        "I cast the terms of a sum to float16, which keeps 11 bits and overflows above 65,504. They stay in float32.");
  }
}

void missing_upcast(Finder& f) {
  if (f.pair.precision == Precision::Fp32) return;
  for (const Node* load : f.kernel_calls({"tl.load"})) {
    const Node& cast = *load->parent()->parent();
    if (!load->parent()->is(Kind::attribute, "to") || target_of(cast).empty() ||
        f.text(*argument(cast, 0)) != "tl.float32")
      continue;
    const auto needs_it = [&](const Node* call) {
      const auto is_it = [&](const Node& name) { return name.is(Kind::name) && assignment_of(name) == cast.parent(); };
      return std::ranges::any_of(call->walk(), is_it);
    };
    if (std::ranges::none_of(f.kernel_calls({"tl.exp", "tl.sum", "tl.rsqrt", "tl.erf", "tl.sigmoid"}), needs_it))
      continue;
    f.add(cast, {{cast.span, f.text(*load)}},
          "`{}` stayed in 16 bits, which is too narrow for what is computed from it. I cast it to float32 as it is "
          "loaded.",
          target_of(cast));
  }
}

void wrong_output_type(Finder& f) {
  const char* type = f.pair.precision == Precision::Fp32 ? "float16" : "float32";
  for (const Node* method : f.in_launchers(Kind::attribute, "new_empty")) {
    const Node& call = *method->parent();
    if (target_of(call) != "out" || call.child(Field::keywords) != nullptr) continue;
    const uint32_t end = call.children(Field::args).back()->span.end;
    f.add(call, {{{end, end}, fmt::format(", dtype=torch.{}", type)}, f.importing_torch()},
          "I allocated `out` as {}, but the reference keeps the type of its input. `new_empty` takes that by itself.",
          type);
  }
}

}  // namespace

Kinds precision_kinds() {
  const std::vector<Reason> narrow = {Reason::LowerPrecision, Reason::Values, Reason::Gradient};
  return {{"half_product", narrow, half_product},
          {"half_sum", narrow, half_sum},
          {"missing_upcast", {Reason::TritonCompile, Reason::Values, Reason::Gradient}, missing_upcast},
          {"wrong_output_type", {Reason::Dtype, Reason::LowerPrecision, Reason::TritonCompile}, wrong_output_type}};
}

}  // namespace kettlecorn::mistakes
