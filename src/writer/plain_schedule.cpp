#include "writer/plain_schedule.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kettlecorn::writer {
namespace {

// What a first version usually has: small blocks, and Triton's own warps and stages.
constexpr int kPlainSide = 32;
constexpr int kPlainDepthBytes = 128;
constexpr int kPlainBlock = 128;
constexpr int kPlainWarps = 4;

void allow_splits(int& splits, const char* shared, Launcher& launcher) {
  const std::string change =
      fmt::format("share {} among {} programs, and join their parts in a second kernel", shared, splits);
  if (splits > 1 && !launcher.lifts(Limit::FewPrograms, change)) splits = 1;
}

}  // namespace

ProductSchedule as_allowed(ProductSchedule schedule, Launcher& launcher) {
  // A weight's gradient has no other form than the split one.
  if (!launcher.domain.gradient) allow_splits(schedule.splits, "each tile's sum", launcher);
  const std::string change =
      fmt::format("take tiles of up to {} by {} results, so that each loaded value serves more of them", schedule.rows,
                  schedule.cols);
  if (std::max(schedule.rows, schedule.cols) <= kPlainSide || launcher.lifts(Limit::Reloads, change)) return schedule;
  return {.rows = std::min(schedule.rows, kPlainSide),
          .cols = std::min(schedule.cols, kPlainSide),
          .depth_bytes = std::min(schedule.depth_bytes, kPlainDepthBytes),
          .warps = kPlainWarps,
          .splits = schedule.splits};
}

AttentionSchedule as_allowed(AttentionSchedule schedule, Launcher& launcher) {
  allow_splits(schedule.splits, "each query's keys", launcher);
  const std::string change =
      fmt::format("give a program up to {} rows, so that each loaded block serves more of them", schedule.queries);
  if (schedule.queries <= kPlainSide || launcher.lifts(Limit::Reloads, change)) return schedule;
  schedule.queries = kPlainSide;
  schedule.keys = std::min(schedule.keys, kPlainSide);
  schedule.warps = kPlainWarps;
  return schedule;
}

ReductionSchedule as_allowed(ReductionSchedule schedule, bool is_column, Launcher& launcher) {
  allow_splits(schedule.splits, "each reduction", launcher);
  if (!is_column && schedule.kept > 1 &&
      !launcher.lifts(Limit::ShortRows, "give a program several short rows, so that all its threads have work")) {
    schedule.kept = 1;
  }
  const std::string change = schedule.warps < kPlainWarps
                                 ? "use fewer warps, so that a reduction exchanges less between them"
                                 : "use more warps, to keep more loads in flight";
  if (schedule.warps != kPlainWarps && !launcher.lifts(Limit::Warps, change)) schedule.warps = kPlainWarps;
  return schedule;
}

TileSchedule as_allowed(TileSchedule schedule, Launcher& launcher) {
  const bool transposes = schedule.widest != 0;
  const std::string change =
      fmt::format("give a program {} elements, so that each thread has several loads in flight", schedule.elements);
  if (transposes || launcher.lifts(Limit::SmallBlocks, change)) return schedule;
  return {.elements = kPlainBlock, .warps = kPlainWarps, .is_interleaved = schedule.is_interleaved};
}

}  // namespace kettlecorn::writer
