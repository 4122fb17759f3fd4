#include <algorithm>

#include "writer/families/families.hpp"
#include "writer/plain_schedule.hpp"

namespace kettlecorn::writer {
namespace {

// The last axes that every tensor either has all of, side by side, or has none of.
Axes contiguous_end(const Launcher& launcher) {
  const Axes& axes = launcher.domain.result.axes;
  const auto is_whole_or_absent = [&](const Use& load, const Axes& end) {
    const Axes own = launcher.followed(load);
    if (without(own, end).size() == own.size()) return true;
    return !launcher.is_strided(load) && own.size() >= end.size() && std::equal(end.rbegin(), end.rend(), own.rbegin());
  };
  Axes end;
  for (auto first = axes.rbegin(); first != axes.rend(); ++first) {
    const Axes longer = joined({*first}, end);
    const bool fits =
        std::ranges::all_of(launcher.domain.loads, [&](const Use& load) { return is_whole_or_absent(load, longer); });
    const auto is_named = [&](int axis) { return launcher.domain.named_axes.contains(axis); };
    if (!end.empty() && (!fits || std::ranges::any_of(longer, is_named))) break;
    end = longer;
  }
  return end;
}

// The result's axes after the one along which a transposed tensor is contiguous. Empty if there is no such tensor.
Axes after_transposed_axis(Launcher& launcher) {
  constexpr int64_t kShortestSide = 16;
  if (!launcher.style.uses(Technique::Layout)) return {};
  const Axes& axes = launcher.domain.result.axes;
  for (const Use& load : launcher.domain.loads) {
    if (load.term->kind != Term::Kind::Tensor || load.axes != axes || launcher.domain.sources.contains(load)) continue;
    const Value& seen = *load.term->host.observed.front();
    if (load.term->shape != launcher.domain.result.term->shape || seen.shape.size() != axes.size()) continue;
    for (size_t i = 0; i + 1 < axes.size(); ++i) {
      const Axes after(axes.begin() + static_cast<ptrdiff_t>(i) + 1, axes.end());
      if (seen.strides[i] != 1 || seen.shape[i] == 1 ||
          std::min(launcher.extent({axes[i]}), launcher.extent(after)) < kShortestSide)
        continue;
      launcher.read_through_strides(load);
      return after;
    }
  }
  return {};
}

void read_sizes_of_parts(Launcher& launcher, const Use& concatenation) {
  const Domain& domain = launcher.domain;
  const Axes along = domain.acts_along(concatenation);
  Expr total;
  for (size_t i = 0; i < 2; ++i) {
    const int part = domain.part_axis(i);
    launcher.name({part}, (i == 0 ? "left_" : "right_") + launcher.name_of(along));
    std::vector<Use> loads;
    std::ranges::copy_if(domain.loads, std::back_inserter(loads),
                         [&](const Use& load) { return has_axis(load.axes, part); });
    launcher.read_sizes(loads);
    total = total + launcher.size({part});
  }
  launcher.define_size(along[0], total);
}

}  // namespace

bool has_channels(const Launcher& launcher, const Axes& axes) {
  if (axes.size() < 3) return false;
  const std::optional<Use>& joined = launcher.domain.concatenation;
  if (joined && axes.size() > 3 && launcher.domain.acts_along(*joined) == Axes{axes[1]}) return true;
  return std::ranges::any_of(launcher.domain.loads, [&](const Use& load) {
    const Axes own = launcher.followed(load);
    return own == Axes{axes[1]} || (axes.size() > 3 && own == Axes{axes[0], axes[1]});
  });
}

bool is_better_narrow(const Launcher& launcher, const Axes& axes) {
  const auto needs_part = [&](const Use& load) {
    const size_t missing = without(axes, launcher.followed(load)).size();
    return missing > 0 && missing < axes.size();
  };
  const auto is_strided = [&](const Use& load) { return launcher.is_strided(load); };
  return std::ranges::any_of(launcher.domain.loads, needs_part) &&
         std::ranges::none_of(launcher.domain.loads, is_strided);
}

void read_views_through_strides(Launcher& launcher) {
  for (const Use& load : launcher.domain.loads) {
    if (launcher.is_strided(load) && !launcher.domain.sources.contains(load)) launcher.read_through_strides(load);
  }
}

std::vector<Expr> place_tile(Kernel& kernel, const Axes& rows, const Axes& cols, const TileSchedule& schedule) {
  Launcher& launcher = kernel.launcher;
  const int elements = schedule.elements;
  const int widest = schedule.widest == 0 ? elements : schedule.widest;
  if (rows.empty()) {
    const Expr block = kernel.constant("BLOCK", tuned(elements));
    kernel.place(cols, launcher.style.pick({"offsets", "offs", "index"}),
                 kernel.span(kernel.program(0) * block, block, 0, 1), true);
    return {ceil_divide(launcher.size(cols), tuned(elements))};
  }
  const Expr width =
      launcher.body.let("block_cols", call("min", {next_power_of_two(launcher.size_for_block(cols)), tuned(widest)}));
  const Expr height = launcher.body.let("block_rows", quotient(tuned(elements), width));
  const Expr block_rows = kernel.constant("BLOCK_ROWS", height);
  const Expr block_cols = kernel.constant("BLOCK_COLS", width);
  const int across = launcher.extent(cols) / widest > kManyPrograms ? 0 : 1;
  kernel.place(rows, "rows", kernel.span(kernel.program(1 - across) * block_rows, block_rows, 0, 2), true);
  Expr numbers = kernel.span({}, block_cols, 1, 2);
  if (schedule.is_interleaved) {
    kernel.body.comment("Shifted loads cannot be vectors, so they coalesce best with one element for each thread.");
    numbers = call("tl.max_contiguous", {numbers, list({1, 1})});
  }
  kernel.place(cols, "cols", call("tl.program_id", {across}) * block_cols + numbers, true);
  std::vector<Expr> grid = {ceil_divide(launcher.size(rows), height), ceil_divide(launcher.size(cols), width)};
  if (across == 0) std::swap(grid[0], grid[1]);
  return grid;
}

void write_pointwise(Launcher& launcher) {
  const Axes& axes = launcher.domain.result.axes;
  read_views_through_strides(launcher);
  const Axes transposed = after_transposed_axis(launcher);
  const Axes end = transposed.empty() ? contiguous_end(launcher) : transposed;
  launcher.name_usual(axes, has_channels(launcher, axes));
  launcher.merge_front(end == axes ? axes : without(axes, end));
  const Axes cols = launcher.live(end);
  const Axes rows = launcher.live(without(axes, end));
  if (rows.size() > 1) launcher.name(rows, "n_rows");
  if (rows.empty() || launcher.name_of(cols).empty()) launcher.name(cols, rows.empty() ? "numel" : "n_cols");
  if (launcher.domain.concatenation) read_sizes_of_parts(launcher, *launcher.domain.concatenation);
  launcher.read_sizes();
  launcher.allocate();

  Kernel kernel(launcher, !is_better_narrow(launcher, rows) && !is_better_narrow(launcher, cols));
  const TileSchedule schedule = as_allowed(
      schedule_pointwise(!transposed.empty(), launcher.element_bytes(), launcher.style.alternative), launcher);
  launcher.method = transposed.empty() ? "each program takes a block of elements"
                                       : "each program takes a square tile, since an operand is transposed";
  if (!transposed.empty())
    kernel.body.comment(
        "One operand runs along the rows and the result along the columns, so a square tile suits both.");
  const std::vector<Expr> grid = axes.empty() ? std::vector<Expr>{1} : place_tile(kernel, rows, cols, schedule);
  kernel.store_result();
  kernel.launch(grid, schedule.warps);
}

}  // namespace kettlecorn::writer
