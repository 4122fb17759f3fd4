// Block sizes, warps and stages, chosen for the target from the sizes that were traced. Any choice is right at any
// size. An `alternative` above 0 gives another choice for `build --tune` to measure, which changes only these numbers.
// The usual choices were the quickest in benchmarks/pair_speed.py on a Hopper GPU.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kettlecorn::writer {

// With this many elements, a pass over a tensor takes about as long as a launch.
inline constexpr int64_t kLargeTensor = int64_t{1} << 21;

struct ProductSizes {
  int64_t batches = 1;
  int64_t rows = 1;
  int64_t cols = 1;
  int64_t depth = 1;
  int element_bytes = 4;
  int weights = 1;  // how many products share the left operand
};

struct ProductSchedule {
  int rows = 0;
  int cols = 0;
  int depth_bytes = 0;
  int warps = 0;
  int stages = 0;
  int splits = 1;  // how many programs share one tile's sum
};

// Whether tensor descriptors save more on the GPU than making them costs.
bool is_large_product(const ProductSizes& sizes);
ProductSchedule schedule_product(const ProductSizes& sizes, size_t alternative);
// Its rows are pixels, and its columns filters.
ProductSchedule schedule_convolution(const ProductSizes& sizes, bool is_transposed, size_t alternative);
// Its rows are filters, and its depth pixels. `splits` is how many programs there should be in all.
ProductSchedule schedule_weight_gradient(size_t alternative);
// With fewer pixels, a last tile that is partly empty wastes more than dividing to find each pixel's sample does.
inline constexpr int64_t kSmallImage = 1024;
inline constexpr ProductSchedule kRecurrence = {.rows = 64, .cols = 16, .depth_bytes = 256, .warps = 4, .stages = 3};

struct AttentionSizes {
  int64_t batches = 1;
  int64_t queries = 1;
  int64_t keys = 1;
  int64_t head = 1;  // as a power of two
  int element_bytes = 4;
  bool reads_bias = false;
  bool may_split = false;
};

struct AttentionSchedule {
  int queries = 0;
  int keys = 0;
  int warps = 0;
  int stages = 0;
  int query_bytes = 0;  // the most that a tile may take, with wider heads
  int key_bytes = 0;
  int splits = 1;  // how many programs share one query's keys
  bool transposes_values = false;
};

AttentionSchedule schedule_attention(const AttentionSizes& sizes, size_t alternative);

// A program holds `queries` rows, of either the queries or the keys, and walks over `keys` at a time of the other.
AttentionSchedule schedule_attention_gradient(int element_bytes, size_t alternative);

struct ReductionSizes {
  int64_t outer = 1;  // the results that are not neighbours in memory
  int64_t kept = 1;
  int64_t reduced = 1;
  int element_bytes = 4;
  bool is_column = false;  // neighbouring results are neighbours in memory
  bool may_loop = false;
  bool may_split = false;
};

struct ReductionSchedule {
  int block = 0;   // along the reduced axes; 0 if a program holds them whole
  int kept = 1;    // how many results a program makes
  int splits = 1;  // how many programs share one result
  int warps = 0;
};

ReductionSchedule schedule_reduction(const ReductionSizes& sizes, size_t alternative);

struct TileSchedule {
  int elements = 0;
  int warps = 0;
  int widest = 0;               // 0 if a tile may be a single row
  bool is_interleaved = false;  // neighbouring columns go to neighbouring threads, and not to one
};

TileSchedule schedule_pointwise(bool transposes, int element_bytes, size_t alternative);
TileSchedule schedule_window(int element_bytes, size_t alternative);

// CUDA allows a grid's second and third axes 65,535 programs. Above this, a count goes on the first.
inline constexpr int64_t kManyPrograms = 16384;

}  // namespace kettlecorn::writer
