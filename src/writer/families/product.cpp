#include <algorithm>

#include "writer/families/descriptors.hpp"
#include "writer/families/families.hpp"
#include "writer/plain_schedule.hpp"

namespace kettlecorn::writer {
namespace {

ProductAxes axes_of(const Domain& domain, const Use& product) {
  const Axes left = domain.source(domain.operand(product, 0)).axes;
  const Axes right = domain.source(domain.operand(product, 1)).axes;
  ProductAxes axes = {.rows = without(product.axes, right), .cols = without(product.axes, left)};
  axes.batch = without(without(product.axes, axes.rows), axes.cols);
  axes.depth = without(left, product.axes);
  return axes;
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
  launcher.specialises = false;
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

class Product {
 public:
  explicit Product(Launcher& launcher)
      : launcher_(launcher),
        domain_(launcher.domain),
        products_(domain_.anchors),
        axes_(axes_of(domain_, products_.front())) {
    prepare(launcher, axes_);
    axes_.rows = launcher.live(axes_.rows);
    const ProductSizes sizes = sizes_of(launcher, axes_);
    has_descriptors_ =
        is_large_product(sizes) && suits_descriptors(launcher, axes_) &&
        launcher.lifts(
            Limit::Addressing,
            "load tiles through tensor descriptors, so that the copy engine does the addressing and the masks");
    schedule_ = as_allowed(schedule_product(sizes, launcher.style.alternative), launcher);
    launcher.method = "a program adds up one tile of the product in float32";
    if (has_descriptors_) launcher.method += ", from blocks that tensor descriptors load";
    if (schedule_.splits > 1) {
      launcher.method = "there are few tiles, so several programs share each one's sum and a second kernel joins them";
    } else if (domain_.operations.size() > products_.size()) {
      launcher.method += ", and does the rest before it stores";
    }
  }

  void write() {
    Kernel kernel(launcher_, false, schedule_.splits > 1 ? "_parts" : "");
    place_tile(kernel);
    std::vector<Expr> sums = accumulate(kernel);
    if (schedule_.splits == 1) {
      if (domain_.operations.size() > products_.size()) {
        kernel.body.comment(
            launcher_.style.pick({"The rest is applied while the tile is still in registers.",
                                  "The epilogue works on the accumulator, so the product never reaches memory."}));
      }
      finish(kernel, sums);
      return kernel.launch(grid_, schedule_.warps, schedule_.stages);
    }
    store_parts(kernel, sums);
    kernel.launch(grid_, schedule_.warps, schedule_.stages);
    write_join(sums);
  }

 private:
  Use source(size_t product, size_t index) const { return domain_.source(domain_.operand(products_[product], index)); }
  Axes all_axes() const { return joined(joined(axes_.batch, axes_.rows), axes_.cols); }
  Expr parts(Kernel& kernel) const { return kernel.constant("PARTS", tuned(schedule_.splits)); }

  Side side(Kernel& kernel, const Axes& axes, const std::string& letter, Expr size) {
    if (has_descriptors_) size = launcher_.body.assign("block_" + letter, size);
    return {.axis = axes[0], .block = kernel.constant("block_" + letter, size), .size = size};
  }

  void place_tile(Kernel& kernel) {
    Body& body = kernel.body;
    rows_ = side(kernel, axes_.rows, "m", tuned(schedule_.rows));
    cols_ = side(kernel, axes_.cols, "n", tuned(schedule_.cols));
    depth_ = side(kernel, axes_.depth, "k",
                  quotient(tuned(schedule_.depth_bytes), launcher_.tensor(*source(0, 0).term).method("element_size")));
    const Expr m = kernel.size(axes_.rows);
    const Expr n = kernel.size(axes_.cols);
    const bool groups_tiles =
        (axes_.batch.empty() || has_descriptors_) && schedule_.splits == 1 &&
        launcher_.lifts(Limit::Reloads, "visit tiles in groups of rows, so that L2 serves most loads");
    if (groups_tiles) {
      body.comment(
          launcher_.style.pick({"Neighbouring programs take tiles from a few rows, so their operands stay in L2.",
                                "Tiles are visited in groups of rows, which lets L2 serve most of the loads."}));
    }
    const int tile_axis = launcher_.extent(axes_.batch) > kManyPrograms ? 1 : 0;
    const Expr number = body.let("tile", call("tl.program_id", {tile_axis}));
    const Expr tiles_n = body.let("", call("tl.cdiv", {n, cols_.block}), "tiles_n");
    Expr tile_m = quotient(number, tiles_n);
    Expr tile_n = number % tiles_n;
    if (groups_tiles) {
      constexpr int kRowsOfTiles = 8;
      const Expr swizzled =
          call("tl.swizzle2d", {tile_m, tile_n, call("tl.cdiv", {m, rows_.block}), tiles_n, kRowsOfTiles});
      tile_m = new_variable("tile_m");
      tile_n = new_variable("tile_n");
      body.add({Statement::Kind::Assign, tuple({tile_m, tile_n}), swizzled});
    }
    rows_.start = tile_m * rows_.block;
    cols_.start = tile_n * cols_.block;
    kernel.place(axes_.batch, axes_.batch.size() == 1 ? "sample" : "matrix", kernel.program(1 - tile_axis), false);
    kernel.place(axes_.rows, "rows", kernel.span(rows_.start, rows_.block, 0, 2), true);
    kernel.place(axes_.cols, "cols", kernel.span(cols_.start, cols_.block, 1, 2), true);
    grid_ = {ceil_divide(launcher_.size(axes_.rows), rows_.size) * ceil_divide(launcher_.size(axes_.cols), cols_.size)};
    if (!axes_.batch.empty()) grid_.insert(grid_.begin() + 1 - tile_axis, launcher_.size(axes_.batch));
  }

  Expr load_tile(Kernel& kernel, size_t product, size_t index) {
    if (has_descriptors_)
      return load_by_descriptor(kernel, source(product, index), axes_, index == 0 ? rows_ : depth_,
                                index == 0 ? depth_ : cols_);
    const Expr numbers =
        kernel.body.let(launcher_.style.pick({"ks", "inner"}), kernel.span(depth_.start, depth_.block, 0, 1));
    const Expr depth = numbers.member(index == 0 ? "[None, :]" : "[:, None]");
    kernel.place({axes_.depth, depth, below(depth, kernel.size(axes_.depth))});
    return load_factor(kernel, products_[product], index);
  }

  std::vector<Expr> accumulate(Kernel& kernel) {
    Body& body = kernel.body;
    std::vector<Expr> range = {0, kernel.size(axes_.depth), depth_.block};
    if (schedule_.splits > 1) {
      body.comment("There are too few tiles to fill the GPU, so several programs share each one's sum.");
      part_ = body.let("part", call("tl.program_id", {std::ssize(grid_)}));
      range = {part_ * depth_.block, range[1], parts(kernel) * depth_.block};
      grid_.push_back(tuned(schedule_.splits));
    }
    body.blank_line();
    if (products_.size() > 1) body.comment("Both products use each tile of their shared operand while it is at hand.");
    std::vector<Expr> sums;
    for (size_t i = 0; i < products_.size(); ++i) {
      const Expr tensor = launcher_.tensor(*source(i, 1).term);
      const std::string owner = (tensor.is(Expr::Kind::Variable) ? tensor : tensor.operands()[0]).variable()->wish;
      sums.push_back(body.declare(products_.size() > 1 ? owner + "_acc" : "acc", zeros({rows_.block, cols_.block})));
    }
    depth_.start = kernel.open_loop("start", call("range", range));
    for (size_t i = 0; i < products_.size(); ++i) {
      const Expr left = load_tile(kernel, i, 0);
      body.update(sums[i], "", dot(launcher_.style, left, load_tile(kernel, i, 1), sums[i]));
    }
    kernel.close_loop();
    body.blank_line();
    return sums;
  }

  void finish(Kernel& kernel, const std::vector<Expr>& sums) {
    for (size_t i = 0; i < products_.size(); ++i)
      kernel.define(products_[i], with_factors(kernel, products_[i], sums[i]));
    kernel.store_result();
  }

  Expr address_of_part(Kernel& kernel, const Expr& buffer, const Expr& part) {
    return kernel.pointer(buffer.variable()->wish, buffer) + part * kernel.size(all_axes()) +
           kernel.body.let("", kernel.offset(all_axes()), "offsets");
  }

  // Replaces each sum with the tensor that its parts are left in.
  void store_parts(Kernel& kernel, std::vector<Expr>& sums) {
    launcher_.name(all_axes(), "numel");
    for (Expr& sum : sums) {
      const Expr buffer = launcher_.body.assign(
          "partial_" + sum.variable()->wish,
          launcher_.output().tensor.method("new_empty", {tuned(schedule_.splits), launcher_.size(all_axes()),
                                                         keyword("dtype", atom("torch.float32"))}));
      launcher_.body.add({Statement::Kind::Assert, {}, below(buffer.method("numel"), atom("2**31"))});
      kernel.body.add(
          {Statement::Kind::Effect,
           {},
           call("tl.store", {address_of_part(kernel, buffer, part_), sum, keyword("mask", kernel.mask(all_axes()))})});
      sum = buffer;
    }
  }

  void write_join(std::vector<Expr> buffers) {
    constexpr int kResults = 128;
    Kernel kernel(launcher_, false);
    const Expr block = kernel.constant("BLOCK", tuned(kResults));
    kernel.place(all_axes(), "index", kernel.span(kernel.program(0) * block, block, 1, 2), true);
    const Expr part = kernel.body.let("parts", tile_span(parts(kernel), 0));
    for (Expr& buffer : buffers) {
      const Expr values =
          call("tl.load", {address_of_part(kernel, buffer, part), keyword("mask", kernel.mask(all_axes()))});
      const std::string name = buffer.variable()->wish;
      buffer = kernel.body.let(name.substr(name.find('_') + 1),
                               call("tl.sum", {kernel.body.let(name, values), 0, keyword("keep_dims", atom("True"))}));
    }
    finish(kernel, buffers);
    kernel.launch({ceil_divide(launcher_.size(all_axes()), tuned(kResults))}, 4);
  }

  Launcher& launcher_;
  const Domain& domain_;
  const std::vector<Use>& products_;
  ProductAxes axes_;
  bool has_descriptors_ = false;
  ProductSchedule schedule_;
  Side rows_, cols_, depth_;
  std::vector<Expr> grid_;
  Expr part_;
};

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
  if (!style.uses(Technique::TensorCores)) {
    const auto widened = [&](const Expr& tile) {
      return style.is_float32 ? tile : tile.method("to", {atom("tl.float32")});
    };
    return call("tl.dot", {widened(left), widened(right), accumulator, keyword("input_precision", atom(R"("ieee")"))});
  }
  const Expr precision = style.allows_tf32 ? Expr() : atom(R"("tf32x3")");
  return call("tl.dot", {left, right, accumulator, keyword("input_precision", precision)});
}

void write_product(Launcher& launcher) { Product(launcher).write(); }

}  // namespace kettlecorn::writer
