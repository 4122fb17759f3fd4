#pragma once

#include "executor/lanes/entry.hpp"

namespace kettlecorn::executor {
namespace {

// For floats and vectors of them. The maximum and minimum ignore NaN, as `tl.max` does.
template <Fold Kind, class T>
T combine(T a, T b) {
  if constexpr (Kind == Fold::sum) return a + b;
  // NOLINTBEGIN(misc-redundant-expression)
  if constexpr (Kind == Fold::max) return ((a > b) | (b != b)) ? a : b;
  if constexpr (Kind == Fold::min) return ((a < b) | (b != b)) ? a : b;
  // NOLINTEND(misc-redundant-expression)
}

// Folds `length` floats, a power of two.
template <Fold Kind, size_t Bytes = kVectorBytes>
float fold_row(const float* in, size_t length) {
  if constexpr (Bytes == sizeof(float)) {
    return *in;
  } else {
    using V = typename Vector<float, Bytes>::Type;
    constexpr size_t kLanes = Bytes / sizeof(float);
    if (length < kLanes) return fold_row<Kind, Bytes / 2>(in, length);
    V total = read<V>(in);
    if (length >= 4 * kLanes) {
      V parts[4] = {total, read<V>(in + kLanes), read<V>(in + 2 * kLanes), read<V>(in + 3 * kLanes)};
      for (size_t at = 4 * kLanes; at < length; at += 4 * kLanes) {
        for (size_t i = 0; i < 4; ++i) parts[i] = combine<Kind>(parts[i], read<V>(in + at + i * kLanes));
      }
      total = combine<Kind>(combine<Kind>(parts[0], parts[1]), combine<Kind>(parts[2], parts[3]));
    } else if (length == 2 * kLanes) {
      total = combine<Kind>(total, read<V>(in + kLanes));
    }
    float lanes[kLanes];
    write(lanes, total);
    if constexpr (kLanes == 2) return combine<Kind>(lanes[0], lanes[1]);
    return fold_row<Kind, Bytes / 2>(lanes, kLanes);
  }
}

template <Fold Kind>
void fold_as(float* __restrict out, const float* __restrict in, Extent extent) {
  for (size_t outer = 0; outer < extent.outer; ++outer, out += extent.inner, in += extent.length * extent.inner) {
    if (extent.inner == 1) {
      *out = fold_row<Kind>(in, extent.length);
      continue;
    }
    __builtin_memcpy(out, in, extent.inner * sizeof(float));
    for (size_t step = 1; step < extent.length; ++step) {
      for (size_t i = 0; i < extent.inner; ++i) out[i] = combine<Kind>(out[i], in[step * extent.inner + i]);
    }
  }
}

inline void fold(float* out, const float* in, Extent extent, Fold kind) {
  if (kind == Fold::sum) return fold_as<Fold::sum>(out, in, extent);
  return kind == Fold::max ? fold_as<Fold::max>(out, in, extent) : fold_as<Fold::min>(out, in, extent);
}

// Only here may the compiler fuse a product with a sum: elsewhere each operation rounds, as the IR says.
#ifdef __clang__
#define KC_FUSED
#else
#define KC_FUSED __attribute__((optimize("fp-contract=fast")))
#endif

// Covers the product with tiles of Rows by Vectors vectors, each kept in registers for the whole depth.
template <class T, size_t Bytes, size_t Rows, size_t Vectors>
KC_FUSED void dot_tiles(T* out, const T* left, const T* right, const T* addend, ProductSize size) {
  using V = typename Vector<T, Bytes>::Type;
  constexpr size_t kLanes = Bytes / sizeof(T);
  for (size_t column = 0; column < size.columns; column += Vectors * kLanes) {
    for (size_t row = 0; row < size.rows; row += Rows) {
      const size_t corner = row * size.columns + column;
      V sums[Rows][Vectors];
#pragma GCC unroll 16
      for (size_t i = 0; i < Rows * Vectors; ++i) {
        V start;
        __builtin_memcpy(&start, addend + corner + i / Vectors * size.columns + i % Vectors * kLanes, Bytes);
        sums[i / Vectors][i % Vectors] = start;
      }
      for (size_t k = 0; k < size.depth; ++k) {
#pragma GCC unroll 16
        for (size_t i = 0; i < Rows * Vectors; ++i) {
          V factor;
          __builtin_memcpy(&factor, right + k * size.columns + column + i % Vectors * kLanes, Bytes);
          sums[i / Vectors][i % Vectors] += left[(row + i / Vectors) * size.depth + k] * factor;
        }
      }
#pragma GCC unroll 16
      for (size_t i = 0; i < Rows * Vectors; ++i) {
        const V sum = sums[i / Vectors][i % Vectors];
        __builtin_memcpy(out + corner + i / Vectors * size.columns + i % Vectors * kLanes, &sum, Bytes);
      }
    }
  }
}

template <class T>
void dot_as(void* out, const void* left, const void* right, const void* addend, ProductSize size) {
  constexpr size_t kLanes = kVectorBytes / sizeof(T);
  auto* tiles = dot_tiles<T, sizeof(T), 1, 1>;
  if (size.columns >= kLanes)
    tiles = size.rows >= 8 ? dot_tiles<T, kVectorBytes, 8, 1> : dot_tiles<T, kVectorBytes, 1, 1>;
  if (size.columns >= 2 * kLanes && size.rows >= 4) tiles = dot_tiles<T, kVectorBytes, 4, 2>;
  if constexpr (kVectorBytes == 64) {  // 32 registers
    if (size.columns >= 4 * kLanes && size.rows >= 4) tiles = dot_tiles<T, kVectorBytes, 4, 4>;
  }
  tiles(static_cast<T*>(out), static_cast<const T*>(left), static_cast<const T*>(right), static_cast<const T*>(addend),
        size);
}

inline void dot(void* out, const void* left, const void* right, const void* addend, ProductSize size,
                Accumulator kind) {
  if (kind == Accumulator::f32) return dot_as<float>(out, left, right, addend, size);
  if (kind == Accumulator::f64) return dot_as<double>(out, left, right, addend, size);
  return dot_as<uint32_t>(out, left, right, addend, size);
}

}  // namespace
}  // namespace kettlecorn::executor
