#include "writer/schedule.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "spec/target.hpp"
#include "tuning/tuning.hpp"

namespace kettlecorn::writer {
namespace {

constexpr int64_t kMultiprocessors = kDefaultTarget.multiprocessors;

int block_for(int64_t size, int least, int most) {
  return static_cast<int>(
      std::clamp<int64_t>(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size))), least, most));
}

int64_t blocks(int64_t size, int64_t block) { return (size + block - 1) / block; }

// About 16 elements for a thread.
int warps_for(int64_t elements) { return block_for(elements / 512, 4, 16); }

template <class Schedule>
Schedule choose(size_t alternative, const Schedule& usual, const std::array<Schedule, kMostLaunches - 1>& others) {
  return alternative == 0 ? usual : others.at(alternative - 1);
}

}  // namespace

ProductSchedule schedule_product(int64_t batches, int64_t rows, int64_t cols, int weights, size_t alternative) {
  // With few rows the weights are all that is read, and many small programs keep more of them in flight.
  if (rows <= 32) {
    const int all = block_for(rows, 16, 32);
    return choose<ProductSchedule>(alternative, {all, block_for(cols, 16, 32), 256, 4, 4},
                                   {{{all, 16, 512, 4, 4},
                                     {all, 32, 512, 4, 4},
                                     {all, 64, 256, 4, 4},
                                     {all, 64, 512, 4, 3},
                                     {all, 128, 128, 4, 4}}});
  }
  ProductSchedule tile = {block_for(rows, 64, 128), block_for(cols, 16, 256 / weights), 128};
  const auto programs = [&] { return batches * blocks(rows, tile.rows) * blocks(cols, tile.cols); };
  if (tile.cols * weights == 256 && programs() < 2 * kMultiprocessors) tile.cols /= 2;
  if (programs() < kMultiprocessors) tile.rows = 64;
  if (programs() < kMultiprocessors) tile.cols = std::min(tile.cols, 64);
  tile.warps = tile.rows * tile.cols * weights >= 128 * 128 ? 8 : 4;
  tile.stages = 3;
  const int wide = weights == 1 ? 256 : 128;
  return choose(alternative, tile,
                {{{128, wide, 128, 8, 4},
                  {128, wide / 2, 128, 8, 4},
                  {128, wide / 2, 128, 4, 3},
                  {64, wide / 2, 128, 4, 4},
                  {64, 64, 128, 4, 4}}});
}

ProductSchedule schedule_convolution(int64_t pixels, int64_t filters, size_t alternative) {
  return choose<ProductSchedule>(
      alternative, {128, 128, 128, pixels > 64 && filters > 64 ? 8 : 4, 3},
      {{{256, 128, 128, 8, 3}, {128, 128, 64, 4, 4}, {256, 64, 64, 8, 3}, {128, 64, 128, 4, 4}, {64, 64, 128, 4, 3}}});
}

AttentionSchedule schedule_attention(int64_t batches, int64_t queries, int64_t head_bytes, bool reads_bias,
                                     size_t alternative) {
  const int stages = head_bytes > 256 || reads_bias ? 2 : 3;
  const bool fills_device = batches * blocks(queries, 128) >= kMultiprocessors;
  const int block = block_for(queries, 16, fills_device && head_bytes <= 256 ? 128 : 64);
  return choose<AttentionSchedule>(
      alternative, {block, 64, block == 128 ? 8 : 4, stages},
      {{{128, 128, 8, 2}, {128, 64, 4, 3}, {64, 128, 4, 2}, {64, 64, 4, 3}, {64, 32, 4, 3}}});
}

ReductionSchedule schedule_reduction(int64_t outer, int64_t kept, int64_t reduced, bool is_column, bool may_loop,
                                     bool may_split, size_t alternative) {
  constexpr int kTile = 4096;
  const int whole = block_for(reduced, 1, 1 << 30);
  ReductionSchedule schedule;
  if (!may_loop || whole <= (is_column ? 256 : 16384)) {
    schedule.kept = is_column ? std::max(kTile / whole, 1) : whole <= 512 ? kTile / 2 / whole : 1;
    schedule.kept = std::min(schedule.kept, block_for(kept, is_column ? 16 : 4, kTile));
  } else {
    schedule.kept = is_column ? block_for(kept, 2, 64) : 1;
    schedule.block = kTile / schedule.kept;
    const int64_t programs = outer * blocks(kept, schedule.kept);
    const int64_t useful = std::min(4 * kMultiprocessors / programs, reduced / (2 * schedule.block));
    if (may_split && useful >= 4) schedule.splits = static_cast<int>(std::bit_floor(static_cast<uint64_t>(useful)));
  }
  schedule.warps = warps_for(int64_t{schedule.kept} * (schedule.block == 0 ? whole : schedule.block));
  schedule.warps = choose(alternative, schedule.warps,
                          {std::max(schedule.warps / 4, 1), schedule.warps / 2, schedule.warps * 2, 16, 32});
  return schedule;
}

TileSchedule schedule_pointwise(bool transposes, size_t alternative) {
  if (transposes) {
    return choose<TileSchedule>(alternative, {4096, 8, 64},
                                {{{1024, 4, 32}, {2048, 4, 64}, {2048, 4, 32}, {4096, 4, 64}, {8192, 8, 128}}});
  }
  return choose<TileSchedule>(alternative, {1024, 4}, {{{512, 4}, {2048, 4}, {2048, 8}, {4096, 8}, {256, 2}}});
}

TileSchedule schedule_window(size_t alternative) {
  return choose<TileSchedule>(alternative, {512, 4}, {{{256, 4}, {1024, 4}, {1024, 8}, {2048, 8}, {128, 2}}});
}

}  // namespace kettlecorn::writer
