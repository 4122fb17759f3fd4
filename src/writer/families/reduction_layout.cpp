#include "writer/families/reduction_layout.hpp"

#include <algorithm>
#include <utility>

#include "writer/families/families.hpp"
#include "writer/formula.hpp"
#include "writer/plain_schedule.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Term::Kind;

bool has_op(const Domain& domain, Kind kind, const syntax::NameSet& ops) {
  return std::ranges::any_of(domain.anchors, [&](const Use& anchor) {
    return anchor.term->kind == kind && (ops.empty() || ops.contains(anchor.term->op));
  });
}

size_t passes_before(const Domain& domain, const Use& use, std::map<Use, size_t>& depths) {
  if (!domain.operand_axes.contains(use) || use.term->kind == Kind::Size) return 0;
  const auto [known, is_new] = depths.try_emplace(use, 0);
  for (size_t i = 0; is_new && i < use.term->operands.size(); ++i) {
    const size_t before = passes_before(domain, domain.operand(use, i), depths);
    known->second = std::max(known->second, before + (use.term->kind == Kind::Reduce ? 1 : 0));
  }
  return known->second;
}

}  // namespace

bool stores_all(const Launcher& launcher, const Layout& layout) {
  return without(layout.reduced, launcher.output().axes) != layout.reduced;
}

std::vector<std::vector<Use>> passes_of(const Domain& domain) {
  std::vector<std::vector<Use>> passes;
  std::map<Use, size_t> depths;
  for (const Use& anchor : domain.anchors) {
    if (anchor.term->kind != Kind::Reduce) continue;
    const size_t pass = passes_before(domain, domain.operand(anchor, 0), depths);
    passes.resize(std::max(passes.size(), pass + 1));
    passes[pass].push_back(anchor);
  }
  return passes;
}

Layout lay_out_reduction(Launcher& launcher) {
  const Domain& domain = launcher.domain;
  const Use& first = domain.anchors.front();
  Layout layout = {.reduced = domain.acts_along(first)};
  const auto groups = first.term->options.find("groups");
  const bool has_groups = groups != first.term->options.end();
  const bool is_image =
      has_groups || (first.axes.size() > 3 && (has_axis(layout.reduced, first.axes[1]) || layout.reduced.size() > 1));
  launcher.name_usual(first.axes, is_image || has_channels(launcher, first.axes));
  // A small task copies a view, so that one kernel serves views and whole tensors.
  if (!has_groups && launcher.style.is_large) read_views_through_strides(launcher);
  Axes kept = without(first.axes, layout.reduced);
  const Axes before(first.axes.begin(), std::ranges::find(first.axes, layout.reduced[0]));
  const bool has_open_front =
      std::ranges::all_of(domain.anchors, [](const Use& one) { return one.term->has_open_front; });
  launcher.merge_front(kept.empty() && !has_op(domain, Kind::Scan, {}) ? first.axes
                       : has_open_front                                ? layout.reduced
                                                                       : before);
  launcher.read_sizes();
  if (has_groups) {
    const Expr channels = launcher.size({first.axes[1]});
    const int64_t count = integers_in(groups->second.observed.front()->text).at(0);
    const auto [group, member] = launcher.split(first.axes[1], count);
    launcher.name({group}, "groups");
    launcher.name({member}, "group_size");
    launcher.define_size(group, groups->second.code);
    launcher.define_size(member, quotient(channels, launcher.size({group})));
    kept.push_back(group);
    layout.reduced[0] = member;
  }
  launcher.allocate();
  kept = launcher.live(kept);
  layout.reduced = launcher.live(layout.reduced);
  // tl.sort works along a tile's last dimension only.
  layout.is_column = !has_axis(domain.acts_along(first), first.axes.back()) && !has_op(domain, Kind::Scan, {"sort"});
  const Axes last(std::ranges::find(first.axes, domain.acts_along(first).back()) + 1, first.axes.end());
  layout.kept = layout.is_column ? last : kept;
  layout.outer = without(kept, layout.kept);

  const bool scans = has_op(domain, Kind::Scan, {});
  const bool must_hold = has_op(domain, Kind::Scan, {"sort", "max", "logsumexp", "reverse_sum"}) ||
                         (scans && (has_op(domain, Kind::Reduce, {}) || !first.term->is_float));
  const bool may_split = !scans && (launcher.style.is_large || !stores_all(launcher, layout)) &&
                         !has_op(domain, Kind::Reduce, {"sum_exp"}) &&
                         std::ranges::all_of(domain.anchors, [](const Use& anchor) { return anchor.term->is_float; }) &&
                         passes_of(domain).size() == 1;
  constexpr int64_t kLongestHeld = 32768;
  if (must_hold && launcher.extent(layout.reduced) > kLongestHeld)
    throw Unwritable("a sort or scan along so long an axis");
  layout.schedule =
      schedule_reduction({launcher.extent(layout.outer), launcher.extent(layout.kept), launcher.extent(layout.reduced),
                          launcher.element_bytes(), layout.is_column, !must_hold, may_split},
                         launcher.style.alternative);
  layout.schedule = as_allowed(layout.schedule, layout.is_column, launcher);
  if (!layout.is_column && (layout.schedule.kept == 1 || kept.empty())) layout.outer = std::exchange(layout.kept, {});
  for (const auto& [axes, name] : {std::pair(layout.kept, layout.is_column ? "n_cols" : "n_rows"),
                                   {layout.reduced, layout.is_column ? "n_rows" : "n_cols"}}) {
    const std::string known = launcher.name_of(axes);
    if (!axes.empty() && (known.empty() || known == "n_rows")) launcher.name(axes, kept.empty() ? "numel" : name);
  }
  return layout;
}

}  // namespace kettlecorn::writer
