#include "writer/helpers.hpp"

#include <algorithm>

#include "writer/kernel.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Statement::Kind;

Expr added(std::vector<KernelFunction>& functions, const std::string& name, Function function, bool is_python) {
  const auto has_name = [&](const KernelFunction& known) { return known.variable.variable()->wish == name; };
  const auto known = std::ranges::find_if(functions, has_name);
  if (known != functions.end()) return known->variable;
  return functions.emplace_back(KernelFunction{new_variable(name), "", std::move(function), is_python}).variable;
}

Expr slice(const Expr& begin, const Expr& end) { return {Expr::Kind::Slice, "", {begin, end}}; }

Function transpose_kernel() {
  Function kernel;
  const auto parameter = [&](std::string name) {
    return kernel.parameters.emplace_back(new_variable(std::move(name)));
  };
  const Expr x = parameter("x_ptr");
  const Expr out = parameter("out_ptr");
  const Expr n_rows = parameter("n_rows");
  const Expr matrix_stride = parameter("stride_xb");
  const Expr row_stride = parameter("stride_xr");
  const Expr col_stride = parameter("stride_xc");
  const Expr n_cols = kernel.parameters.emplace_back(new_constant("N_COLS"));
  const Expr block_rows = kernel.parameters.emplace_back(new_constant("BLOCK_ROWS"));
  const Expr block_cols = kernel.parameters.emplace_back(new_constant("BLOCK_COLS"));

  Body body;
  body.comment("A square tile is read down its columns and written along its rows, so both are coalesced.");
  const Expr tile = body.let("tile", call("tl.program_id", {0}));
  const Expr down = body.let("tiles_down", call("tl.cdiv", {n_rows, block_rows}));
  const Expr across = body.let("tiles_across", call("tl.cdiv", {n_cols, block_cols}));
  const Expr matrix = body.let("matrix", quotient(tile, down * across).method("to", {atom("tl.int64")}));
  const Expr rows = body.let("rows", quotient(tile, across) % down * block_rows + tile_span(block_rows, 0));
  const Expr cols = body.let("cols", tile % across * block_cols + tile_span(block_cols, 1));
  const Expr mask = keyword("mask", body.let("mask", below(rows, n_rows) & below(cols, n_cols)));
  const Expr values =
      body.let("x", call("tl.load", {x + matrix * matrix_stride + rows * row_stride + cols * col_stride, mask}));
  body.add({Kind::Effect, {}, call("tl.store", {out + matrix * n_rows * n_cols + rows * n_cols + cols, values, mask})});
  kernel.body = body.statements();
  return kernel;
}

}  // namespace

Expr transposed_copy(std::vector<KernelFunction>& functions, const Expr& tensor, int64_t first, int64_t second) {
  constexpr int kTile = 4096;
  constexpr int kWidest = 64;
  const Expr kernel = added(functions, "transpose_kernel", transpose_kernel(), false);
  const Expr x = new_variable("x");
  const Expr row_axis = new_variable("row_axis");
  const Expr col_axis = new_variable("col_axis");
  const Expr shape = x.member(".shape");
  Body body;
  body.comment(
      "x.contiguous(), for a batch of transposed matrices. PyTorch copies those at a third of memory's speed.");
  body.add({.kind = Kind::If, .value = x.method("is_contiguous"), .body = {{Kind::Return, {}, x}}});
  const Expr out = body.let("out", x.method("new_empty", {shape}));
  const Expr n_rows = body.let("n_rows", call("math.prod", {shape[slice(row_axis, col_axis)]}));
  const Expr n_cols = body.let("n_cols", call("math.prod", {shape[slice(col_axis, atom(""))]}));
  const Expr matrices = body.let("x", x.method("reshape", {-1, n_rows, n_cols}));
  body.add({Kind::Assert,
            {},
            below(call("max", {n_rows * matrices.method("stride", {1}), n_cols * matrices.method("stride", {2})}),
                  atom("2**31"))});
  const Expr block_cols = body.let("block_cols", call("min", {next_power_of_two(n_cols), kWidest}));
  const Expr block_rows = body.let("block_rows", quotient(kTile, block_cols));
  const Expr grid = body.let(
      "grid", tuple({call("len", {matrices}) * ceil_divide(n_rows, block_rows) * ceil_divide(n_cols, block_cols)}));
  body.add({Kind::Effect,
            {},
            kernel[grid].method("", {matrices, out, n_rows, unary("*", matrices.method("stride")), n_cols, block_rows,
                                     block_cols, keyword("num_warps", 8)})});
  body.add({Kind::Return, {}, out});
  return added(functions, "transposed_copy", {{x, row_axis, col_axis}, body.statements()}, true)
      .method("", {tensor, first, second});
}

Expr descriptor_of(std::vector<KernelFunction>& functions, const Expr& tensor, std::vector<Expr> block) {
  const Expr x = new_variable("x");
  const Expr block_shape = new_variable("block_shape");
  const Expr width = x.member(".shape[-1]");
  const Expr outer_strides = call("math.gcd", {unary("*", x.method("stride").member("[:-1]"))});
  const Expr is_unfit = binary("or", binary("or", binary("!=", x.method("stride", {-1}), 1), outer_strides % 8),
                               x.method("data_ptr") % 16);
  const Expr padded = x.method("new_empty", {unary("*", x.member(".shape[:-1]")), ceil_divide(width, 8) * 8});
  Body body;
  body.comment("The GPU's copy engine needs contiguous rows that start at multiples of 16 bytes.");
  body.update_if(is_unfit, x, padded.method("narrow", {-1, 0, width}).method("copy_", {x}));
  body.add({Kind::Return, {}, call("TensorDescriptor.from_tensor", {x, block_shape})});
  return added(functions, "descriptor", {{x, block_shape}, body.statements()}, true)
      .method("", {tensor, list(std::move(block))});
}

}  // namespace kettlecorn::writer
