// Python and PyTorch habits that Triton refuses, and names that it lacks.
#include <algorithm>

#include "mistakes/finder.hpp"
#include "syntax/edits.hpp"
#include "syntax/scopes.hpp"

namespace kettlecorn::mistakes {
namespace {

void missing_function(Finder& f) {
  for (const Node* call : f.in_kernels(Kind::call)) {
    const std::string name = callee(*call);
    const bool is_libdevice = name.starts_with("libdevice.");
    if (!is_libdevice && name != "tl.erf" && name != "tl.rsqrt" && name != "tl.exp" && name != "tl.exp2") continue;
    const Node& function = *call->child(Field::func);
    const std::string wrong = function.text() == "tanh" ? "tl.tanh" : "tl.libdevice." + function.text();
    f.add(*call, {{function.span, wrong}}, "I called `{}`, which Triton does not have. The function is `{}`{}.", wrong,
          name, is_libdevice ? ", from `triton.language.extra`" : "");
  }
}

void torch_in_kernel(Finder& f) {
  for (const Node* call :
       f.kernel_calls({"tl.exp", "tl.sqrt", "tl.rsqrt", "tl.sigmoid", "tl.erf", "tl.where", "tl.abs"})) {
    const Node& function = *call->child(Field::func);
    f.add(*call, {{function.span, "torch." + function.text()}, f.importing_torch()},
          "I called `torch.{0}`, but a kernel cannot call PyTorch. It needs `tl.{0}`.", function.text());
  }
}

void power_operator(Finder& f) {
  for (const Node* product : f.in_kernels(Kind::bin_op, "*")) {
    if (!left(*product).is(Kind::name) || !right(*product).is(Kind::name, left(*product).text())) continue;
    const std::string& name = left(*product).text();
    f.add(*product, {{product->span, name + " ** 2"}},
          "I wrote `{0} ** 2`, but Triton's tensors have no `**`. I multiply instead: `{0} * {0}`.", name);
  }
}

void chained_comparison(Finder& f) {
  for (const Node* both : f.in_kernels(Kind::bin_op, "&")) {
    const Node& low = left(*both);
    const Node& high = right(*both);
    if (!low.is(Kind::compare, ">=") || !high.is(Kind::compare, "<") || f.text(left(low)) != f.text(left(high)))
      continue;
    const std::string chain = fmt::format("{} <= {}", f.text(right(low)), f.text(high));
    f.add(*both, {f.replacing(*both, chain)},
          "I chained two comparisons in `{}`, which Triton does not take. I join them with `&`.", chain);
  }
}

void branch_on_tensor(Finder& f) {
  for (const Node* store : f.kernel_calls({"tl.store"})) {
    const Node* mask = syntax::keyword_argument(*store, "mask");
    if (mask == nullptr) continue;
    const std::string guarded =
        fmt::format("if {}:\n{}    tl.store({}, {})", f.text(*mask), syntax::indentation(f.pair.candidate, *store),
                    f.text(*argument(*store, 0)), f.text(*argument(*store, 1)));
    f.add(*store, {{store->span, guarded}},
          "I put the store under an `if`, but {} has a value for each lane, and an `if` takes only one. It belongs in "
          "the store's `mask`.",
          f.quoted(*mask));
  }
}

void block_not_constant(Finder& f) {
  for (const auto& [launch, kernel] : f.launches()) {
    for (const Node* parameter : syntax::parameters(*kernel)) {
      if (!parameter->text().starts_with("BLOCK") || parameter->child(Field::annotation) == nullptr) continue;
      const auto begin = static_cast<uint32_t>(parameter->span.begin + parameter->text().size());
      f.add(*kernel, {{{begin, parameter->child(Field::annotation)->span.end}, ""}},
            "`{}` was a plain argument, but it sets a tile's shape, which must be known when the kernel compiles. I "
            "mark it `tl.constexpr`.",
            parameter->text());
    }
  }
}

void block_not_power_of_two(Finder& f) {
  for (const Node* call : f.launcher_calls("triton.next_power_of_2")) {
    const Node& size = *argument(*call, 0);
    f.add(*call, {{call->span, f.text(size)}},
          "I took {} itself for a block's size, but `tl.arange` needs a power of two. I round it up, and the mask "
          "covers the extra lanes.",
          f.quoted(size));
  }
}

void fourth_grid_axis(Finder& f) {
  for (const Node* rest : f.in_kernels(Kind::bin_op, "%")) {
    const std::string name = target_of(*rest);
    if (name.empty() || callee(value_of(left(*rest))) != "tl.program_id") continue;
    f.add(*rest, {{rest->span, "tl.program_id(3)"}},
          "I read `{}` from a fourth axis of the grid, and a grid has three. It shares an axis, so it is {}.", name,
          f.quoted(*rest));
  }
}

void missing_axis(Finder& f) {
  for (const Node* call : f.kernel_calls({"tl.arange"})) {
    const Node& column = *call->parent();
    if (!column.is(Kind::subscript) || !f.text(column).ends_with("[:, None]")) continue;
    f.add(column, {{column.span, f.text(*call)}},
          "{} had no `[:, None]`, so it lay along the tile's columns and not down its rows. With the new axis the two "
          "indices broadcast to the whole tile.",
          f.quoted(*call));
  }
}

void scalar_accumulator(Finder& f) {
  for (const Node* zeros : f.kernel_calls({"tl.zeros"})) {
    const std::string name = target_of(*zeros);
    // An unrolled loop carries no variable, so there a number would do.
    const auto is_loop = [](const Node& node) { return callee(node) == "range"; };
    if (name.empty() || std::ranges::none_of(Finder::function_of(*zeros).walk(), is_loop)) continue;
    f.add(*zeros, {{zeros->span, "0.0"}},
          "`{}` started as the number 0.0, but the loop needs it as a tile, and its shape may not change there. I "
          "start it as {}.",
          name, f.quoted(*zeros));
  }
}

void true_division(Finder& f) {
  for (const Node* quotient : f.in_kernels(Kind::bin_op, "//")) {
    if (target_of(*quotient).empty() || !is_index(*quotient)) continue;
    f.add(*quotient, {{quotient->span, f.operand_text(left(*quotient)) + " / " + f.operand_text(right(*quotient))}},
          "I divided with `/`, so `{}` was a float and could be no part of an address. It needs `//`.",
          target_of(*quotient));
  }
}

void torch_keyword(Finder& f) {
  for (const Node* keyword : f.in_kernels(Kind::keyword, "keep_dims")) {
    f.add(*keyword, {{keyword->span, "keepdim=True"}},
          "I passed PyTorch's `keepdim` to `{}`. Triton spells it `keep_dims`.", callee(*keyword->parent()));
  }
}

void missing_import(Finder& f) {
  for (const Node* statement : f.pair.candidate.statements()) {
    const syntax::NameSet names = syntax::is_import(*statement) ? syntax::bound_names(*statement) : syntax::NameSet();
    const std::string name = names.size() == 1 ? *names.begin() : "";
    if (name != "tl" && name != "libdevice" && (name != "math" || f.in_launchers(Kind::name, name).empty())) continue;
    f.add({f.without_statement(*statement)},
          fmt::format("The file uses `{}` and never imported it. I add {}.", name, f.quoted(*statement)));
  }
}

void missing_argument(Finder& f) {
  for (const auto& [launch, kernel] : f.launches()) {
    const Nodes arguments = launch->children(Field::args);
    const Nodes parameters = syntax::parameters(*kernel);
    const auto is_starred = [](const Node* one) { return one->is(Kind::starred); };
    if (arguments.size() < 3 || arguments.size() > parameters.size() || std::ranges::any_of(arguments, is_starred))
      continue;
    f.add(*launch, {f.without_argument(*arguments.back())}, "the launch of `{}` gave it nothing for `{}`. I pass {}.",
          kernel->text(), parameters[arguments.size() - 1]->text(), f.quoted(*arguments.back()));
  }
}

// The length of a product's step, where the launch computes it from a number of bytes.
Nodes depths(const Finder& f) {
  Nodes found;
  for (const Node* keyword : f.in_launchers(Kind::keyword, "BLOCK_K")) {
    if (keyword->child(Field::value)->is(Kind::bin_op)) found.push_back(keyword->child(Field::value));
  }
  return found;
}

void shallow_product(Finder& f) {
  for (const Node* depth : depths(f))
    f.add(*depth, {{depth->span, "8"}},
          "`BLOCK_K` was 8, but `tl.dot` needs at least 16 along the summed axis. I take {}.", f.quoted(*depth));
}

void oversized_tile(Finder& f) {
  for (const Node* depth : depths(f))
    f.add(*depth, {{depth->span, "512"}},
          "`BLOCK_K` was 512, so the tiles that the loop keeps in flight did not fit in shared memory. I take {}.",
          f.quoted(*depth));
}

}  // namespace

Kinds compile_kinds() {
  const std::vector<Reason> refused = {Reason::TritonCompile};
  return {{"missing_function", refused, missing_function},
          {"torch_in_kernel", refused, torch_in_kernel},
          {"power_operator", refused, power_operator},
          {"chained_comparison", refused, chained_comparison},
          {"branch_on_tensor", refused, branch_on_tensor},
          {"block_not_constant", refused, block_not_constant},
          {"block_not_power_of_two", refused, block_not_power_of_two},
          {"fourth_grid_axis", refused, fourth_grid_axis},
          {"missing_axis", refused, missing_axis},
          {"scalar_accumulator", refused, scalar_accumulator},
          {"true_division", refused, true_division},
          {"torch_keyword", refused, torch_keyword},
          {"missing_import", {Reason::Import, Reason::TritonCompile, Reason::Exception}, missing_import},
          {"missing_argument", {Reason::Exception}, missing_argument},
          {"shallow_product", refused, shallow_product},
          {"oversized_tile", refused, oversized_tile}};
}

}  // namespace kettlecorn::mistakes
