#include "writer/families/families.hpp"

namespace kettlecorn::writer {

// The kernel runs over what is added, and the result starts as a copy of the tensor that it is added to.
void write_scatter(Launcher& launcher) {
  const Domain& domain = launcher.domain;
  const Use& scatter = domain.anchors.front();
  const Use source = domain.operand(scatter, 0);
  const Axes from = {source.axes[scatter.term->axes[0]]};
  const Axes to = domain.acts_along(scatter);
  const Axes cols = {source.axes.back()};
  const Axes rows = without(source.axes, cols);
  launcher.name(from, "sources");
  launcher.name(to, "slots");
  launcher.name_usual(source.axes, false);
  if (rows.size() > 1) launcher.name(rows, "n_rows");
  launcher.read_sizes();
  launcher.start_from(domain.operand(scatter, 2));

  Kernel kernel(launcher, true);
  const TileSchedule schedule = schedule_pointwise(false, 4, launcher.style.alternative);
  kernel.body.comment("Several sources may have one slot, so they are added atomically, and in float32.");
  const std::vector<Expr> grid = place_tile(kernel, rows, cols, schedule);
  const Expr added = kernel.body.let("", kernel.value(source), "added");
  kernel.place_given(to[0], domain.operand(scatter, 1));
  kernel.write_result("tl.atomic_add", added, keyword("sem", atom(R"("relaxed")")));
  kernel.launch(grid, schedule.warps);
}

}  // namespace kettlecorn::writer
