#include "writer/families/families.hpp"
#include "writer/plain_schedule.hpp"

namespace kettlecorn::writer {

// The kernel runs over what is added, and the result starts as a copy of the tensor that it is added to.
void write_scatter(Launcher& launcher) {
  const Domain& domain = launcher.domain;
  const Use& scatter = domain.anchors.front();
  const Use source = domain.operand(scatter, 0);
  const bool adds_rows = scatter.term->op.starts_with("rows");
  const Axes from = {source.axes[scatter.term->axes[0]]};
  const Axes to = domain.acts_along(scatter);
  const Axes cols = {source.axes.back()};
  launcher.name(from, "sources");
  launcher.name(to, "slots");
  launcher.name_usual(source.axes, false);
  if (adds_rows) launcher.merge_front(without(source.axes, cols));
  const Axes rows = launcher.live(without(source.axes, cols));
  if (rows.size() > 1) launcher.name(rows, "n_rows");
  launcher.read_sizes();
  if (scatter.term->op.ends_with("to_zeros")) {
    launcher.start_from_zeros();
  } else {
    launcher.start_from(domain.operand(scatter, 2));
  }

  Kernel kernel(launcher, true);
  const TileSchedule schedule = as_allowed(schedule_pointwise(false, 4, launcher.style.alternative), launcher);
  launcher.method = "each source is added to its slot atomically";
  kernel.body.comment("Several sources may have one slot, so they are added atomically, and in float32.");
  const std::vector<Expr> grid = place_tile(kernel, rows, cols, schedule);
  const Expr added = kernel.body.let("", kernel.value(source), "added");
  kernel.place_given(to[0], domain.operand(scatter, 1));
  kernel.add_to_result(added);
  kernel.launch(grid, schedule.warps);
}

}  // namespace kettlecorn::writer
