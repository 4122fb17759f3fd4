#pragma once

#include "executor/lanes/entry.hpp"

namespace kettlecorn::executor {
namespace {

constexpr int kChunkBits = 4;
constexpr size_t kChunk = 1 << kChunkBits;
constexpr size_t kSquare = kChunk * kChunk;

template <class F>
void with_width(int width, F&& body) {
  if (width == 4) return body(uint32_t{});
  if (width == 8) return body(uint64_t{});
  return width == 2 ? body(uint16_t{}) : body(uint8_t{});
}

// Calls visit(row, offset) for each setting of the index bits from `low` up. Counting up sets one bit and clears those
// below it, so each offset follows from the last by one addition.
template <class F>
void for_each_row(const int64_t* steps, int low, int bits, F&& visit) {
  uint64_t carries[32];
  uint64_t below = 0;
  for (int b = low; b < bits; ++b) {
    carries[b - low] = steps[b] - below;
    below += steps[b];
  }
  carries[bits - low] = 0;
  uint64_t offset = 0;
  for (size_t row = 0; row < size_t{1} << (bits - low); ++row) {
    visit(row, static_cast<int64_t>(offset));
    offset += carries[__builtin_ctzll(row + 1)];
  }
}

inline void fill(void* out, const void* element, size_t count, int width) {
  with_width(width, [&]<class T>(T) {
    const T value = read<T>(element);
    for (size_t i = 0; i < count; ++i) static_cast<T*>(out)[i] = value;
  });
}

template <class T>
void generate_as(T* out, int64_t base, const int64_t* steps, int bits) {
  out[0] = static_cast<T>(base);
  const int low = bits < kChunkBits ? bits : kChunkBits;
  for (int b = 0; b < low; ++b) {
    for (int i = 0; i < 1 << b; ++i) out[i + (1 << b)] = out[i] + static_cast<T>(steps[b]);
  }
  if (bits == low) return;
  T first[kChunk];
  __builtin_memcpy(first, out, sizeof first);
  for_each_row(steps, low, bits, [&](size_t row, int64_t offset) {
    for (size_t i = 0; i < kChunk; ++i) out[row * kChunk + i] = first[i] + static_cast<T>(offset);
  });
}

inline void generate(void* out, int64_t base, const int64_t* steps, int bits, int width) {
  with_width(width, [&]<class T>(T) { generate_as(static_cast<T*>(out), base, steps, bits); });
}

// Copies runs of 2^low lanes that are contiguous (Stride 1) or repeat one element (Stride 0).
template <class T, size_t Stride>
void copy_runs(T* __restrict out, const std::byte* first, const int64_t* steps, int low, int bits) {
  for_each_row(steps, low, bits, [&](size_t row, int64_t offset) {
    for (size_t chunk = 0; chunk < size_t{1} << low; chunk += kChunk) {
      T* __restrict to = out + (row << low) + chunk;
      const std::byte* from = first + offset + chunk * Stride * sizeof(T);
      using Chunk = typename Vector<T, kChunk * sizeof(T)>::Type;
      Chunk lanes{};
      if constexpr (Stride == 1) __builtin_memcpy(&lanes, from, sizeof lanes);
      if constexpr (Stride == 0) lanes += read<T>(from);
      __builtin_memcpy(to, &lanes, sizeof lanes);
      __asm__ volatile("");  // keeps the compiler from turning a short row into a call of memcpy
    }
  });
}

// For a block whose memory is contiguous along the index bits from `across`, as a transposed weight's is. Each square
// of kChunk rows is read in rows, and a perfect shuffle for each bit of a side transposes it.
template <class T>
void copy_transposed(T* __restrict out, const std::byte* first, const int64_t* steps, int across, int bits) {
  int64_t rows[kChunk];
  generate_as(reinterpret_cast<uint64_t*>(rows), 0, steps, kChunkBits);
  int64_t others[32];
  int count = 0;
  for (int b = kChunkBits; b < bits; ++b) {
    if (b < across || b >= across + kChunkBits) others[count++] = steps[b];
  }
  const int between = across - kChunkBits;
  for_each_row(others, 0, count, [&](size_t square, int64_t offset) {
    alignas(64) T even[kSquare];
    alignas(64) T odd[kSquare];
    const auto shuffle = [](T* __restrict to, const T* __restrict from) {
      for (size_t i = 0; i < kSquare / 2; ++i) {
        to[2 * i] = from[i];
        to[2 * i + 1] = from[kSquare / 2 + i];
      }
    };
    for (size_t i = 0; i < kChunk; ++i) {
      __builtin_memcpy(even + i * kChunk, first + offset + rows[i], kChunk * sizeof(T));
      // A loop reads on along these rows, which are more than the processor follows by itself.
      __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(first) + offset + rows[i] + 256), 0,
                         2);
    }
    for (int bit = 0; bit < kChunkBits; bit += 2) {
      shuffle(odd, even);
      shuffle(even, odd);
    }
    T* to = out + (square >> between << (across + kChunkBits)) + (square % (size_t{1} << between) << kChunkBits);
    for (size_t i = 0; i < kChunk; ++i) __builtin_memcpy(to + (i << across), even + i * kChunk, kChunk * sizeof(T));
  });
}

template <class T>
void copy_strided_as(T* __restrict out, const std::byte* first, const int64_t* steps, int bits) {
  int low = 0;
  while (low < bits && steps[low] == steps[0] << low) ++low;
  if (low >= kChunkBits) {
    if (steps[0] == sizeof(T)) return copy_runs<T, 1>(out, first, steps, low, bits);
    if (steps[0] == 0) return copy_runs<T, 0>(out, first, steps, low, bits);
  }
  for (int across = kChunkBits; across + kChunkBits <= bits; ++across) {
    int run = 0;
    while (run < kChunkBits && steps[across + run] == static_cast<int64_t>(sizeof(T) << run)) ++run;
    if (run == kChunkBits) return copy_transposed(out, first, steps, across, bits);
  }
  int64_t offsets[kChunk];
  low = bits < kChunkBits ? bits : kChunkBits;
  generate_as(reinterpret_cast<uint64_t*>(offsets), 0, steps, low);
  if (low < kChunkBits) {
    for (int i = 0; i < 1 << low; ++i) out[i] = read<T>(first + offsets[i]);
    return;
  }
  for_each_row(steps, low, bits, [&](size_t row, int64_t offset) {
    for (size_t i = 0; i < kChunk; ++i) out[row * kChunk + i] = read<T>(first + offset + offsets[i]);
  });
}

inline void copy_strided(void* out, const std::byte* first, const int64_t* steps, int bits, int width) {
  with_width(width, [&]<class T>(T) { copy_strided_as(static_cast<T*>(out), first, steps, bits); });
}

inline const void* untagged(uint64_t pointer) { return reinterpret_cast<const void*>(pointer & kAddressMask); }

// Leaves inactive lanes as they are. Computed addresses still tend to come in contiguous stretches.
template <class T>
void gather_as(T* out, const uint64_t* addresses, const uint8_t* mask, size_t count) {
  constexpr uint64_t kAllActive = 0x0101010101010101;
  size_t at = 0;
  for (; at + kChunk <= count; at += kChunk) {
    const uint64_t* from = addresses + at;
    if (mask != nullptr && (read<uint64_t>(mask + at) & read<uint64_t>(mask + at + 8)) != kAllActive) {
      for (size_t i = 0; i < kChunk; ++i) out[at + i] = read<T>(mask[at + i] != 0 ? untagged(from[i]) : out + at + i);
      continue;
    }
    uint64_t scattered = from[kChunk - 1] - from[0] - (kChunk - 1) * sizeof(T);
    if (scattered == 0) {
      for (size_t i = 0; i < kChunk; ++i) scattered |= from[i] - from[0] - i * sizeof(T);
    }
    if (scattered == 0) {
      __builtin_memcpy(out + at, untagged(from[0]), kChunk * sizeof(T));
    } else {
      for (size_t i = 0; i < kChunk; ++i) out[at + i] = read<T>(untagged(from[i]));
    }
  }
  for (; at < count; ++at) {
    if (mask == nullptr || mask[at] != 0) out[at] = read<T>(untagged(addresses[at]));
  }
}

inline void gather(void* out, const uint64_t* addresses, const uint8_t* mask, size_t count, int width) {
  with_width(width, [&]<class T>(T) { gather_as(static_cast<T*>(out), addresses, mask, count); });
}

template <class T>
void replace_inactive_as(T* __restrict out, const uint8_t* __restrict mask, const T* __restrict other, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const T kept = out[i];
    const T replacement = other[i];
    out[i] = mask[i] != 0 ? kept : replacement;
  }
}

inline void replace_inactive(void* out, const uint8_t* mask, const void* other, size_t count, int width) {
  with_width(width,
             [&]<class T>(T) { replace_inactive_as(static_cast<T*>(out), mask, static_cast<const T*>(other), count); });
}

inline AddressRange address_range(const uint64_t* addresses, const uint8_t* mask, size_t count) {
  uint64_t low = ~uint64_t{0};
  uint64_t high = 0;
  for (size_t i = 0; i < count; ++i) {
    const uint64_t active = mask == nullptr ? ~uint64_t{0} : 0 - uint64_t{mask[i]};
    const uint64_t as_low = addresses[i] | ~active;
    const uint64_t as_high = addresses[i] & active;
    low = as_low < low ? as_low : low;
    high = as_high > high ? as_high : high;
  }
  return {low, high};
}

}  // namespace
}  // namespace kettlecorn::executor
