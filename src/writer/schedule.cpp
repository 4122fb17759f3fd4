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

int power_below(int64_t count) { return static_cast<int>(std::bit_floor(static_cast<uint64_t>(count))); }

template <class Schedule>
Schedule choose(size_t alternative, const Schedule& usual, const std::array<Schedule, kMostLaunches - 1>& others) {
  return alternative == 0 ? usual : others.at(alternative - 1);
}

ProductSchedule product_tile(const ProductSizes& sizes, size_t alternative) {
  const auto& [batches, rows, cols, depth, element_bytes, weights] = sizes;
  // With few rows the weights are all that is read, and many small programs keep more of them in flight.
  if (rows <= 32) {
    const int all = block_for(rows, 16, 32);
    return choose<ProductSchedule>(alternative,
                                   {all, batches * blocks(cols, 32) < kMultiprocessors ? 16 : 32, 512 / weights, 4, 4},
                                   {{{all, 16, 512, 4, 4},
                                     {all, 32, 256, 4, 4},
                                     {all, 64, 256, 4, 4},
                                     {all, 64, 512, 4, 3},
                                     {all, 128, 128, 4, 4}}});
  }
  // Two programs with 128 by 128 results fit on a multiprocessor, so one can multiply while the other stores. A tile
  // twice as wide loads less, which counts for more when the sum is long.
  const int wide = 256 / weights;
  const bool is_long = weights == 1 && depth >= (element_bytes == 4 ? 1024 : 4096);
  ProductSchedule tile = {block_for(rows, 64, 128), block_for(cols, 16, is_long ? wide : wide / 2), 128};
  const auto programs = [&] { return batches * blocks(rows, tile.rows) * blocks(cols, tile.cols); };
  const auto leaves_many_idle = [&] { return 4 * programs() < 3 * kMultiprocessors; };
  if (tile.cols == wide && leaves_many_idle()) tile.cols /= 2;
  if (leaves_many_idle()) tile.cols = std::min(tile.cols, 64);
  if (leaves_many_idle()) tile.rows = 64;
  tile.warps = tile.cols == wide && tile.rows == 128 ? 8 : 4;
  tile.stages = tile.cols == wide || programs() <= kMultiprocessors ? 4 : 3;
  return choose(alternative, tile,
                {{{128, wide, 128, 8, 4},
                  {128, wide / 2, 128, 8, 3},
                  {128, wide / 2, 128, 4, 3},
                  {64, wide / 2, 128, 4, 3},
                  {64, 64, 128, 4, 4}}});
}

}  // namespace

bool is_large_product(const ProductSizes& sizes) {
  return sizes.rows > 32 && sizes.cols >= 64 && sizes.depth >= 16 &&
         sizes.batches * sizes.rows * sizes.cols >= (int64_t{1} << 31) / sizes.depth;
}

ProductSchedule schedule_product(const ProductSizes& sizes, size_t alternative) {
  const auto programs = [&](const ProductSchedule& tile) {
    return sizes.batches * blocks(sizes.rows, tile.rows) * blocks(sizes.cols, tile.cols);
  };
  // A part must be long enough to pay for the second kernel.
  constexpr int64_t kLeastBytesOfPart = 4096;
  const int64_t useful = std::min(2 * kMultiprocessors / programs(product_tile(sizes, 0)),
                                  sizes.depth * sizes.element_bytes / kLeastBytesOfPart);
  ProductSchedule schedule = product_tile(sizes, alternative);
  if (useful >= 4 && sizes.batches * (sizes.rows + sizes.cols) * sizes.depth >= kLargeTensor)
    schedule.splits = std::min(power_below(useful), 64);
  return schedule;
}

ProductSchedule schedule_convolution(const ProductSizes& sizes, bool is_transposed, size_t alternative) {
  const bool fills_device = sizes.batches * blocks(sizes.rows, 128) * blocks(sizes.cols, 128) >= kMultiprocessors;
  const bool is_narrow = sizes.batches > 1 && sizes.cols <= 16 && sizes.depth <= 256;
  const int warps = is_transposed && fills_device && sizes.cols > 64 ? 8 : 4;
  return choose<ProductSchedule>(
      alternative, {fills_device ? 128 : 64, fills_device ? 128 : 64, is_narrow ? 64 : 128, warps, is_narrow ? 4 : 3},
      {{{128, 128, 128, 8, 3},
        {128, 128, 64, 4, 4},
        {128, 128, 64, 4, 2},
        {128, 64, 128, 4, 2},
        {64, 128, 128, 4, 2}}});
}

ProductSchedule schedule_weight_gradient(size_t alternative) {
  constexpr int kPrograms = 4 * kMultiprocessors;
  return choose<ProductSchedule>(alternative, {128, 128, 128, 8, 3, kPrograms},
                                 {{{128, 128, 128, 4, 3, kPrograms},
                                   {64, 64, 128, 4, 3, 2 * kPrograms},
                                   {128, 64, 128, 4, 3, kPrograms},
                                   {64, 128, 128, 4, 3, kPrograms},
                                   {128, 128, 128, 8, 2, kPrograms / 2}}});
}

AttentionSchedule schedule_attention_gradient(int element_bytes, size_t alternative) {
  AttentionSchedule schedule =
      choose<AttentionSchedule>(alternative, {64, element_bytes == 4 ? 32 : 64, 4, 2},
                                {{{128, 64, 8, 2}, {128, 32, 8, 2}, {64, 32, 4, 3}, {128, 32, 4, 3}, {32, 32, 4, 2}}});
  schedule.query_bytes = element_bytes == 4 ? 16384 : 32768;
  schedule.key_bytes = 16384;
  return schedule;
}

AttentionSchedule schedule_attention(const AttentionSizes& sizes, size_t alternative) {
  const bool is_float32 = sizes.element_bytes == 4;
  const bool fills_device = sizes.batches * blocks(sizes.queries, 128) >= kMultiprocessors;
  const int queries = block_for(sizes.queries, 16, is_float32 && fills_device ? 128 : 64);
  AttentionSchedule schedule = {queries, is_float32 || sizes.reads_bias ? 32 : 64, queries == 128 ? 8 : 4,
                                sizes.keys <= 64 ? 2 : 3};
  const int64_t useful =
      std::min(4 * kMultiprocessors / (sizes.batches * blocks(sizes.queries, queries)), sizes.keys / 256);
  schedule =
      choose(alternative, schedule,
             {{{queries, 64, 4, 2}, {128, 64, 8, 2}, {queries, 32, 4, 2}, {queries, 128, 4, 2}, {64, 32, 4, 3}}});
  schedule.query_bytes = 65536;
  schedule.key_bytes = schedule.stages == 2 ? 32768 : 16384;
  if (sizes.may_split && useful >= 4) schedule.splits = std::min(power_below(useful), 64);
  schedule.transposes_values = is_float32 && sizes.head >= 128 && sizes.queries >= 512;
  return schedule;
}

ReductionSchedule schedule_reduction(const ReductionSizes& sizes, size_t alternative) {
  constexpr int kTile = 4096;
  const int whole = block_for(sizes.reduced, 1, 1 << 30);
  ReductionSchedule schedule;
  if (!sizes.may_loop || whole <= (sizes.is_column ? 256 : 16384)) {
    schedule.kept = sizes.is_column ? std::max(kTile / whole, 1) : whole <= 512 ? kTile / 2 / whole : 1;
    schedule.kept = std::min(schedule.kept, block_for(sizes.kept, sizes.is_column ? 16 : 4, kTile));
  } else {
    schedule.kept = sizes.is_column ? block_for(sizes.kept, 2, 128) : 1;
    schedule.block = kTile / schedule.kept;
    const int64_t programs = sizes.outer * blocks(sizes.kept, schedule.kept);
    const int64_t useful = std::min(8 * kMultiprocessors / programs, sizes.reduced / (int64_t{2} * schedule.block));
    if (sizes.may_split && useful >= 4) schedule.splits = power_below(useful);
  }
  // Fewer warps exchange less. But a loop, or a GPU with few programs, needs more of them to keep loads in flight.
  const int64_t programs = sizes.outer * blocks(sizes.kept, schedule.kept) * schedule.splits;
  const int64_t elements = int64_t{schedule.kept} * (schedule.block == 0 ? whole : schedule.block);
  const bool walks_rows = schedule.block != 0 && !sizes.is_column;
  const int for_a_warp = programs < 2 * kMultiprocessors          ? 256
                         : walks_rows                             ? 512
                         : schedule.block == 0 && sizes.is_column ? 2048
                                                                  : 1024;
  schedule.warps = block_for(elements / for_a_warp, 1, 16);
  schedule.warps =
      choose(alternative, schedule.warps,
             {std::max(schedule.warps / 4, 1), std::max(schedule.warps / 2, 1), schedule.warps * 2, 16, 32});
  return schedule;
}

TileSchedule schedule_pointwise(bool transposes, int element_bytes, size_t alternative) {
  if (transposes) {
    return choose<TileSchedule>(alternative, {4096, 8, 64},
                                {{{1024, 4, 32}, {2048, 4, 64}, {2048, 4, 32}, {4096, 4, 64}, {8192, 8, 128}}});
  }
  return choose<TileSchedule>(alternative, {4096 / element_bytes, 4},
                              {{{512, 4}, {1024, 4}, {2048, 4}, {4096, 8}, {1024, 2}}});
}

TileSchedule schedule_window(int element_bytes, size_t alternative) {
  TileSchedule schedule =
      choose<TileSchedule>(alternative, {512, 4}, {{{256, 2}, {1024, 4}, {1024, 8}, {256, 4}, {128, 1}}});
  schedule.is_interleaved = element_bytes == 4;
  return schedule;
}

}  // namespace kettlecorn::writer
