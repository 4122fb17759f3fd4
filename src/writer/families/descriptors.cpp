#include "writer/families/descriptors.hpp"

#include <algorithm>

#include "writer/helpers.hpp"

namespace kettlecorn::writer {
namespace {

// Whether its first axes are all rows, and must be taken as one.
bool is_flattened(const Launcher& launcher, const Use& source, const ProductAxes& axes) {
  return launcher.live(source.axes) == joined(axes.rows, axes.depth) &&
         (source.axes.size() > 2 || launcher.has_front(source));
}

bool is_matrices(const Launcher& launcher, const Use& source, const ProductAxes& axes) {
  constexpr size_t kMostAxes = 5;
  const Axes own = launcher.live(source.axes);
  if (launcher.followed(source) != own) return false;
  if (is_flattened(launcher, source, axes)) return true;
  const Axes matrix = without(own, axes.batch);
  return !launcher.has_front(source) && own.size() <= kMostAxes && matrix.size() == 2 &&
         std::equal(matrix.rbegin(), matrix.rend(), own.rbegin());
}

}  // namespace

bool is_dense(const Term& load) {
  const auto is_contiguous = [](const Value* tensor) {
    return merges(*tensor, tensor->shape.size()) &&
           (tensor->strides.empty() || tensor->strides.back() == 1 || tensor->shape.back() == 1);
  };
  return load.kind != Term::Kind::Tensor || std::ranges::all_of(load.host.observed, is_contiguous);
}

bool suits_descriptors(const Launcher& launcher, const ProductAxes& axes) {
  const Domain& domain = launcher.domain;
  std::set<std::string> dtypes;
  for (const Use& product : domain.anchors) {
    for (size_t i = 0; i < 2; ++i) {
      const Use source = domain.source(domain.operand(product, i));
      if (axes.depth.size() != 1 || !is_matrices(launcher, source, axes)) return false;
      dtypes.insert(launcher.dtype(*source.term));
    }
  }
  return dtypes.size() == 1;
}

Expr load_by_descriptor(Kernel& kernel, const Use& source, const ProductAxes& axes, Side first, Side second) {
  Launcher& launcher = kernel.launcher;
  const Term& term = *source.term;
  int last = axes.depth[0];
  Expr tensor;
  Axes batch;
  if (is_flattened(launcher, source, axes)) {
    tensor = launcher.with_last(source, last, !is_dense(term)).method("reshape", {-1, launcher.size(axes.depth)});
  } else {
    const Shape strides = term.kind == Term::Kind::Tensor ? term.host.observed.front()->strides : Shape{1};
    const bool is_transposed = strides.back() != 1 && strides[strides.size() - 2] == 1;
    const int stored_last = source.axes[source.axes.size() - (is_transposed ? 2 : 1)];
    // Tensor cores read float32 only along the summed axis.
    if (launcher.dtype(term) != "torch.float32") last = stored_last;
    tensor = launcher.with_last(source, last, last != stored_last);
    batch.assign(source.axes.begin(), source.axes.end() - 2);
  }
  const bool is_swapped = last == first.axis;
  if (is_swapped) std::swap(first, second);
  std::vector<Expr> corner;
  for (const int axis : batch) {
    const Expr index = kernel.index({axis});
    corner.push_back(launcher.is_huge() ? index.method("to", {atom("tl.int32")}) : index);
  }
  std::vector<Expr> block(batch.size(), 1);
  corner.insert(corner.end(), {first.start, second.start});
  block.insert(block.end(), {first.size, second.size});
  const auto [name, alternative] = names_of(launcher, term);
  const Expr descriptor = launcher.body.let(name + "_desc", descriptor_of(launcher.kernels, tensor, block),
                                            alternative.empty() ? "" : alternative + "_desc");
  Expr tile = kernel.descriptor(name, descriptor, alternative).method("load", {list(corner)});
  if (!batch.empty()) tile = tile.method("reshape", {first.block, second.block});
  return kernel.body.let(name, is_swapped ? tile.member(".T") : tile, alternative);
}

}  // namespace kettlecorn::writer
