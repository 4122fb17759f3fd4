#include <algorithm>

#include "writer/families/families.hpp"
#include "writer/helpers.hpp"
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

ProductSizes sizes_of(const Launcher& launcher, const ProductAxes& axes) {
  const Domain& domain = launcher.domain;
  return {launcher.extent(axes.batch),
          launcher.extent(axes.rows),
          launcher.extent(axes.cols),
          launcher.extent(axes.depth),
          launcher.element_bytes(*domain.source(domain.operand(domain.anchors[0], 0)).term),
          static_cast<int>(domain.anchors.size())};
}

void prepare(Launcher& launcher, const ProductAxes& axes) {
  const Domain& domain = launcher.domain;
  read_views_through_strides(launcher);
  for (const Use& source : domain.sources) {
    // Copying a large product's input costs little beside the product, and lets a descriptor take its rows as one axis.
    const bool is_input_of_layer = axes.batch.empty() && axes.rows.size() > 1 &&
                                   (!launcher.is_strided(source) || is_large_product(sizes_of(launcher, axes)));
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

// Whether the operands are worth tensor descriptors, and each is a batch of matrices that one can describe.
bool suits_descriptors(const Launcher& launcher, const ProductAxes& axes, const ProductSizes& sizes) {
  const Domain& domain = launcher.domain;
  const std::string& dtype = launcher.dtype(*domain.source(domain.operand(domain.anchors[0], 0)).term);
  const auto is_matrices = [&](const Use& source) {
    const Axes own = launcher.live(source.axes);
    const bool merges_well = !launcher.has_front(source) || own.back() == axes.depth[0];
    return merges_well && launcher.followed(source) == own && own.size() <= 5 && without(own, axes.batch).size() == 2 &&
           !has_axis(axes.batch, own.back()) && !has_axis(axes.batch, own[own.size() - 2]) &&
           launcher.dtype(*source.term) == dtype;
  };
  const auto factors_are_matrices = [&](const Use& product) {
    return is_matrices(domain.source(domain.operand(product, 0))) &&
           is_matrices(domain.source(domain.operand(product, 1)));
  };
  return axes.depth.size() == 1 && std::ranges::all_of(domain.anchors, factors_are_matrices) && is_large_product(sizes);
}

// One of an operand's two axes in a product.
struct Side {
  int axis;
  Expr start;
  Expr block;  // in the kernel
  Expr size;   // of the block, in the launcher
};

// A tile with the axes `first` and `second`. The copy engine fills what lies past the ends with zeros.
Expr load_by_descriptor(Kernel& kernel, const Use& source, int depth, Side first, Side second) {
  Launcher& launcher = kernel.launcher;
  const Term& term = *source.term;
  const Axes axes = launcher.live(source.axes);
  const Shape* strides = term.kind == Term::Kind::Tensor ? &term.host.observed.front()->strides : nullptr;
  const bool is_merged = launcher.has_front(source);
  const bool is_transposed =
      !is_merged && strides != nullptr && strides->back() != 1 && (*strides)[strides->size() - 2] == 1;
  const int stored_last = axes[axes.size() - (is_transposed ? 2 : 1)];
  // Tensor cores read float32 only along the summed axis.
  const int last = launcher.dtype(term) == "torch.float32" ? depth : stored_last;
  const Expr tensor = is_merged ? (is_dense(term) ? launcher.tensor(term) : launcher.with_last(source, depth, true))
                                      .method("reshape", {-1, launcher.size({depth})})
                                : launcher.with_last(source, last, last != stored_last);
  const bool is_swapped = last == first.axis;
  if (is_swapped) std::swap(first, second);
  std::vector<Expr> corner;
  for (size_t i = 0; i + 2 < axes.size(); ++i) corner.push_back(kernel.index({axes[i]}));
  std::vector<Expr> block(corner.size(), 1);
  corner.insert(corner.end(), {first.start, second.start});
  block.insert(block.end(), {first.size, second.size});
  if (launcher.is_huge()) {
    for (size_t i = 0; i + 2 < corner.size(); ++i) corner[i] = corner[i].method("to", {atom("tl.int32")});
  }
  const auto [name, alternative] = names_of(launcher, term);
  const Expr descriptor =
      launcher.body.let(name + "_desc", descriptor_of(launcher.kernels, tensor, block), alternative + "_desc");
  Expr tile = kernel.descriptor(name, descriptor, alternative).method("load", {list(corner)});
  if (axes.size() > 2) tile = tile.method("reshape", {first.block, second.block});
  return kernel.body.let(name, is_swapped ? tile.member(".T") : tile, alternative);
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

Expr dot(const Style& style, const Expr& left, const Expr& right, const Expr& accumulator) {
  const Expr precision = style.allows_tf32 ? Expr() : atom(R"("tf32x3")");
  return call("tl.dot", {left, right, accumulator, keyword("input_precision", precision)});
}

void write_product(Launcher& launcher) {
  const Domain& domain = launcher.domain;
  const std::vector<Use>& products = domain.anchors;
  ProductAxes axes = axes_of(domain, products.front());
  prepare(launcher, axes);
  axes.rows = launcher.live(axes.rows);
  const Term& left = *domain.source(domain.operand(products[0], 0)).term;
  const ProductSizes sizes = sizes_of(launcher, axes);
  const bool has_descriptors = suits_descriptors(launcher, axes, sizes);
  const ProductSchedule schedule = schedule_product(sizes, launcher.style.alternative);

  Kernel kernel(launcher, false);
  Body& body = kernel.body;
  const auto block = [&](std::string name, const Expr& size) {
    return has_descriptors ? launcher.body.assign(std::move(name), size) : size;
  };
  const Expr size_m = block("block_m", tuned(schedule.rows));
  const Expr size_n = block("block_n", tuned(schedule.cols));
  const Expr size_k =
      block("block_k", quotient(tuned(schedule.depth_bytes), launcher.tensor(left).method("element_size")));
  const Expr block_m = kernel.constant("BLOCK_M", size_m);
  const Expr block_n = kernel.constant("BLOCK_N", size_n);
  const Expr block_k = kernel.constant("BLOCK_K", size_k);
  const Expr m = kernel.size(axes.rows);
  const Expr n = kernel.size(axes.cols);
  if (axes.batch.empty() || has_descriptors) {
    body.comment(launcher.style.pick({"Neighbouring programs take tiles from a few rows, so their operands stay in L2.",
                                      "Tiles are visited in groups of rows, which lets L2 serve most of the loads."}));
  }
  const int tile_axis = launcher.extent(axes.batch) > kManyPrograms ? 1 : 0;
  const Expr number = body.let("tile", call("tl.program_id", {tile_axis}));
  const Expr tiles_n = body.let("", call("tl.cdiv", {n, block_n}), "tiles_n");
  Expr tile_m = quotient(number, tiles_n);
  Expr tile_n = number % tiles_n;
  if (axes.batch.empty() || has_descriptors) {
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
  for (size_t i = 0; i < products.size(); ++i) {
    std::vector<Expr> factors;
    if (has_descriptors) {
      const Side depth = {axes.depth[0], start, block_k, size_k};
      const auto source = [&](size_t index) { return domain.source(domain.operand(products[i], index)); };
      factors.push_back(
          load_by_descriptor(kernel, source(0), depth.axis, {axes.rows[0], tile_m * block_m, block_m, size_m}, depth));
      factors.push_back(
          load_by_descriptor(kernel, source(1), depth.axis, depth, {axes.cols[0], tile_n * block_n, block_n, size_n}));
    } else {
      const Expr depth = body.let(launcher.style.pick({"ks", "inner"}), kernel.span(start, block_k, 0, 1));
      for (const char* layout : {"[None, :]", "[:, None]"}) {
        kernel.place({axes.depth, depth.member(layout), below(depth.member(layout), kernel.size(axes.depth))});
        factors.push_back(load_factor(kernel, products[i], factors.size()));
      }
    }
    body.update(accumulators[i], "", dot(launcher.style, factors[0], factors[1], accumulators[i]));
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
  std::vector<Expr> grid = {ceil_divide(launcher.size(axes.rows), size_m) *
                            ceil_divide(launcher.size(axes.cols), size_n)};
  if (!axes.batch.empty()) grid.insert(grid.begin() + 1 - tile_axis, launcher.size(axes.batch));
  kernel.launch(grid, schedule.warps, schedule.stages);
}

}  // namespace kettlecorn::writer
