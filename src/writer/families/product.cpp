#include <algorithm>

#include "writer/families/families.hpp"
#include "writer/schedule.hpp"

namespace kettlecorn::writer {
namespace {

struct ProductAxes {
  Axes batch;
  Axes rows;
  Axes cols;
  Axes depth;
};

ProductAxes axes_of(const Domain& domain, const Use& product) {
  const Axes left = domain.source(domain.operand(product, 0)).axes;
  const Axes right = domain.source(domain.operand(product, 1)).axes;
  ProductAxes axes = {.rows = without(product.axes, right), .cols = without(product.axes, left)};
  axes.batch = without(without(product.axes, axes.rows), axes.cols);
  axes.depth = without(left, product.axes);
  return axes;
}

bool is_contiguous(const Value* tensor) {
  int64_t step = 1;
  for (size_t i = tensor->shape.size(); i-- > 0;) {
    if (tensor->shape[i] > 1 && tensor->strides[i] != step) return false;
    step *= tensor->shape[i];
  }
  return true;
}

bool is_dense(const Term& load) {
  return load.kind != Term::Kind::Tensor || std::ranges::all_of(load.host.observed, is_contiguous);
}

void prepare(Launcher& launcher, const ProductAxes& axes) {
  const Domain& domain = launcher.domain;
  read_views_through_strides(launcher);
  for (const Use& source : domain.sources) {
    const bool is_input_of_layer = axes.batch.empty() && axes.rows.size() > 1 && !launcher.is_strided(source);
    if (!is_dense(*source.term) && !is_input_of_layer) launcher.read_through_strides(source);
  }
  if (axes.batch.empty() && axes.rows.front() == domain.result.axes.front()) launcher.merge_front(axes.rows);
  launcher.name(axes.rows, "M");
  launcher.name(axes.cols, "N");
  launcher.name(axes.depth, "K");
  if (axes.batch.size() == 2) launcher.name({axes.batch[1]}, "heads");
  launcher.name_usual(domain.result.axes, false);
  std::vector<Use> sources;
  std::ranges::copy_if(domain.loads, std::back_inserter(sources), [&](const Use& load) {
    return domain.sources.contains(load) && !without(axes.depth, without(axes.depth, load.axes)).empty();
  });
  launcher.read_sizes(sources);
  launcher.read_sizes();
  launcher.allocate();
}

}  // namespace

Expr zeros(std::vector<Expr> shape) { return call("tl.zeros", {tuple(std::move(shape)), atom("tl.float32")}); }

Expr load_factor(Kernel& kernel, const Use& product, size_t index) {
  const Use own = kernel.domain.source(kernel.domain.operand(product, index));
  const Use other = kernel.domain.source(kernel.domain.operand(product, 1 - index));
  Expr loaded = kernel.load(own, atom("0.0"));
  if (kernel.domain.is_loaded(*other.term) && kernel.launcher.dtype(*own.term) != kernel.launcher.dtype(*other.term)) {
    loaded = loaded.method("to", {atom("tl.float32")});
  }
  const auto [name, alternative] = names_of(kernel.launcher, *own.term);
  return kernel.body.let(name, loaded, alternative);
}

Expr with_factors(Kernel& kernel, const Use& product, Expr value) {
  const Domain& domain = kernel.domain;
  for (size_t i = 0; i < 2; ++i) {
    const Use source = domain.source(domain.operand(product, i));
    for (Use step = domain.operand(product, i); step != source; step = domain.operand(step, 0)) {
      if (step.term->operands.size() == 2) value = binary(step.term->op, value, kernel.value(domain.operand(step, 1)));
    }
  }
  return value;
}

Expr dot(const Kernel& kernel, const Expr& left, const Expr& right, const Expr& accumulator) {
  const Expr precision = kernel.launcher.style.allows_tf32 ? Expr() : atom(R"("tf32x3")");
  return call("tl.dot", {left, right, accumulator, keyword("input_precision", precision)});
}

void write_product(Launcher& launcher) {
  const Domain& domain = launcher.domain;
  const std::vector<Use>& products = domain.anchors;
  ProductAxes axes = axes_of(domain, products.front());
  prepare(launcher, axes);
  axes.rows = launcher.live(axes.rows);
  const ProductSchedule schedule =
      schedule_product(launcher.extent(axes.batch), launcher.extent(axes.rows), launcher.extent(axes.cols),
                       static_cast<int>(products.size()), launcher.style.alternative);

  Kernel kernel(launcher, false);
  Body& body = kernel.body;
  const Expr left_tensor = launcher.tensor(*domain.source(domain.operand(products[0], 0)).term);
  const Expr block_m = kernel.constant("BLOCK_M", tuned(schedule.rows));
  const Expr block_n = kernel.constant("BLOCK_N", tuned(schedule.cols));
  const Expr block_k =
      kernel.constant("BLOCK_K", quotient(tuned(schedule.depth_bytes), left_tensor.method("element_size")));
  const Expr m = kernel.size(axes.rows);
  const Expr n = kernel.size(axes.cols);
  if (axes.batch.empty()) {
    body.comment(launcher.style.pick({"Neighbouring programs take tiles from a few rows, so their operands stay in L2.",
                                      "Tiles are visited in groups of rows, which lets L2 serve most of the loads."}));
  }
  const int tile_axis = launcher.extent(axes.batch) > kManyPrograms ? 1 : 0;
  const Expr number = body.let("tile", call("tl.program_id", {tile_axis}));
  const Expr tiles_n = body.let("", call("tl.cdiv", {n, block_n}), "tiles_n");
  Expr tile_m = quotient(number, tiles_n);
  Expr tile_n = number % tiles_n;
  if (axes.batch.empty()) {
    constexpr int kRowsOfTiles = 8;
    const Expr swizzled = call("tl.swizzle2d", {tile_m, tile_n, call("tl.cdiv", {m, block_m}), tiles_n, kRowsOfTiles});
    tile_m = new_variable("tile_m");
    tile_n = new_variable("tile_n");
    body.add({Statement::Kind::Assign, tuple({tile_m, tile_n}), swizzled});
  }
  kernel.place(axes.batch, axes.batch.size() == 1 ? "sample" : "matrix", kernel.program(1 - tile_axis), false);
  kernel.place(axes.rows, "rows", kernel.span(tile_m * block_m, block_m, 0, 2), true);
  kernel.place(axes.cols, "cols", kernel.span(tile_n * block_n, block_n, 1, 2), true);

  body.blank_line();
  if (products.size() > 1) body.comment("Both products use each tile of their shared operand while it is at hand.");
  std::vector<Expr> accumulators;
  for (const Use& product : products) {
    const Term& weight = *domain.source(domain.operand(product, 1)).term;
    const Expr tensor = launcher.tensor(weight);
    const std::string owner = (tensor.is(Expr::Kind::Variable) ? tensor : tensor.operands()[0]).variable()->wish;
    accumulators.push_back(body.declare(products.size() > 1 ? owner + "_acc" : "acc", zeros({block_m, block_n})));
  }
  const Expr start = kernel.open_loop("start", call("range", {0, kernel.size(axes.depth), block_k}));
  const Expr depth = body.let(launcher.style.pick({"ks", "inner"}), kernel.span(start, block_k, 0, 1));
  for (size_t i = 0; i < products.size(); ++i) {
    std::vector<Expr> factors;
    for (const char* layout : {"[None, :]", "[:, None]"}) {
      kernel.place({axes.depth, depth.member(layout), below(depth.member(layout), kernel.size(axes.depth))});
      factors.push_back(load_factor(kernel, products[i], factors.size()));
    }
    body.update(accumulators[i], "", dot(kernel, factors[0], factors[1], accumulators[i]));
  }
  kernel.close_loop();

  body.blank_line();
  if (domain.operations.size() > products.size()) {
    body.comment(launcher.style.pick({"The rest is applied while the tile is still in registers.",
                                      "The epilogue works on the accumulator, so the product never reaches memory."}));
  }
  for (size_t i = 0; i < products.size(); ++i)
    kernel.define(products[i], with_factors(kernel, products[i], accumulators[i]));
  kernel.store_result();
  std::vector<Expr> grid = {ceil_divide(launcher.size(axes.rows), tuned(schedule.rows)) *
                            ceil_divide(launcher.size(axes.cols), tuned(schedule.cols))};
  if (!axes.batch.empty()) grid.insert(grid.begin() + 1 - tile_axis, launcher.size(axes.batch));
  kernel.launch(grid, schedule.warps, schedule.stages);
}

}  // namespace kettlecorn::writer
