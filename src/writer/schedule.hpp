// Block sizes, warps and stages, chosen for the target from the sizes that were traced. Any choice is right at any
// size. An `alternative` above 0 gives another choice for `build --tune` to measure, which changes only these numbers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kettlecorn::writer {

struct ProductSchedule {
  int rows = 0;
  int cols = 0;
  int depth_bytes = 0;
  int warps = 0;
  int stages = 0;
};

// `weights` is how many products share the left operand.
ProductSchedule schedule_product(int64_t batches, int64_t rows, int64_t cols, int weights, size_t alternative);
ProductSchedule schedule_convolution(int64_t pixels, int64_t filters, size_t alternative);

struct AttentionSchedule {
  int queries = 0;
  int keys = 0;
  int warps = 0;
  int stages = 0;
};

inline constexpr int kQueryTileBytes = 32768;
inline constexpr int kKeyTileBytes = 16384;  // for 64 keys

AttentionSchedule schedule_attention(int64_t batches, int64_t queries, int64_t head_bytes, bool reads_bias,
                                     size_t alternative);

struct ReductionSchedule {
  int block = 0;   // along the reduced axes; 0 if a program holds them whole
  int kept = 1;    // how many results a program makes
  int splits = 1;  // how many programs share one result
  int warps = 0;
};

// With `is_column`, neighbouring results are neighbours in memory. `outer` counts the results that are not.
ReductionSchedule schedule_reduction(int64_t outer, int64_t kept, int64_t reduced, bool is_column, bool may_loop,
                                     bool may_split, size_t alternative);

struct TileSchedule {
  int elements = 0;
  int warps = 0;
  int widest = 0;  // 0 if a tile may be a single row
};

TileSchedule schedule_pointwise(bool transposes, size_t alternative);
TileSchedule schedule_window(size_t alternative);

// CUDA allows a grid's second and third axes 65,535 programs. Above this, a count goes on the first.
inline constexpr int64_t kManyPrograms = 16384;

}  // namespace kettlecorn::writer
