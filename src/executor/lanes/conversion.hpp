#pragma once

#ifdef __F16C__
#include <immintrin.h>
#endif

#include "executor/lanes/entry.hpp"

namespace kettlecorn::executor {
namespace {

// A float format narrower than float32. `Largest` is the code of the largest finite value.
template <class Code, int Exponent, int Mantissa, uint32_t Largest, bool HasInfinity>
struct SmallFloat {
  static constexpr uint32_t kSign = 1U << (Exponent + Mantissa);
  static constexpr int kDropped = 23 - Mantissa;
  static constexpr uint32_t kRebias = (127U - ((1U << (Exponent - 1)) - 1)) << 23;
  static constexpr uint32_t kSmallestNormal = kRebias + (1U << 23);
  static constexpr float kSubnormalUnit = __builtin_bit_cast(float, kSmallestNormal) / (1 << Mantissa);

  static float widen(Code code) {
    const uint32_t magnitude = code & (kSign - 1);
    uint32_t bits = (magnitude << kDropped) + kRebias;
    if (magnitude < (1U << Mantissa)) bits = as<uint32_t>(static_cast<float>(magnitude) * kSubnormalUnit);
    if (magnitude > Largest) bits = HasInfinity && magnitude == Largest + 1 ? 0x7F800000 : 0x7FC00000;
    return as<float>(bits | ((code & kSign) != 0 ? 0x80000000 : 0));
  }

  // The GPU's conversions to 8 bits saturate, even from infinity.
  template <bool ToNearest>
  static Code narrow(float x) {
    const uint32_t magnitude = as<uint32_t>(x) & 0x7FFFFFFF;
    const uint32_t nudge = ToNearest ? (1U << (kDropped - 1)) - 1 + ((magnitude >> kDropped) & 1) : 0;
    uint32_t code = (magnitude - kRebias + nudge) >> kDropped;
    if (magnitude < kSmallestNormal) {
      const float units = as<float>(magnitude) / kSubnormalUnit;
      code = static_cast<uint32_t>(static_cast<int32_t>(ToNearest ? __builtin_rintf(units) : units));
    }
    const bool overflows = ToNearest ? sizeof(Code) == 2 : magnitude == 0x7F800000 && HasInfinity;
    if (code > Largest) code = overflows ? Largest + 1 : Largest;
    if (magnitude > 0x7F800000) return kSign - 1;
    return static_cast<Code>(code | (as<uint32_t>(x) >> 31 != 0 ? kSign : 0));
  }
};

using Half = SmallFloat<uint16_t, 5, 10, 0x7BFF, true>;
using E5M2 = SmallFloat<uint8_t, 5, 2, 0x7B, true>;
using E4M3 = SmallFloat<uint8_t, 4, 3, 0x7E, false>;

inline void widen_halves(void* out, const void* const* in, size_t count) {
  auto* to = static_cast<float*>(out);
  const auto* from = static_cast<const uint16_t*>(in[0]);
  size_t i = 0;
#ifdef __F16C__
  for (; i + 8 <= count; i += 8) write(to + i, _mm256_cvtph_ps(read<__m128i>(from + i)));
#endif
  for (; i < count; ++i) to[i] = Half::widen(from[i]);
}

inline void narrow_to_halves(void* out, const void* const* in, size_t count) {
  auto* to = static_cast<uint16_t*>(out);
  const auto* from = static_cast<const float*>(in[0]);
  size_t i = 0;
#ifdef __F16C__
  for (; i + 8 <= count; i += 8) write(to + i, _mm256_cvtps_ph(read<__m256>(from + i), _MM_FROUND_TO_NEAREST_INT));
#endif
  for (; i < count; ++i) to[i] = Half::narrow<true>(from[i]);
}

inline uint16_t to_brain_float(uint32_t bits, uint32_t nudge) {
  return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FFF : static_cast<uint16_t>((bits + nudge) >> 16);
}

inline uint32_t towards_zero(double x) {
  const auto nearest = static_cast<float>(x);
  return as<uint32_t>(nearest) - (__builtin_fabs(nearest) > __builtin_fabs(x) ? 1 : 0);
}

// Marking an inexact result in its last bit lets a second, narrower rounding come out as a single one would.
inline uint32_t to_odd(double x) {
  const uint32_t bits = towards_zero(x);
  return bits | (as<float>(bits) != x ? 1 : 0);
}

template <class To, class From>
constexpr LaneEntry cast(const char* name) {
  return entry(name, [](From x) { return static_cast<To>(x); });  // NOLINT(bugprone-signed-char-misuse)
}

#define KC_RESIZE_ENTRIES(NARROW, WIDE)                                                           \
  cast<int##WIDE##_t, int##NARROW##_t>("extsi"), cast<uint##WIDE##_t, uint##NARROW##_t>("extui"), \
      cast<uint##NARROW##_t, uint##WIDE##_t>("trunci")

#define KC_NUMBER_ENTRIES(T, BITS)                                     \
  cast<T, int##BITS##_t>("sitofp"), cast<T, uint##BITS##_t>("uitofp"), \
      entry("fptosi", [](T x) { return saturate<int##BITS##_t>(x); }), \
      entry("fptoui", [](T x) { return saturate<uint##BITS##_t>(x); })

constexpr LaneEntry kConversionEntries[] = {
    KC_RESIZE_ENTRIES(8, 16),
    KC_RESIZE_ENTRIES(8, 32),
    KC_RESIZE_ENTRIES(8, 64),
    KC_RESIZE_ENTRIES(16, 32),
    KC_RESIZE_ENTRIES(16, 64),
    KC_RESIZE_ENTRIES(32, 64),
    KC_NUMBER_ENTRIES(float, 16),
    KC_NUMBER_ENTRIES(double, 16),
    KC_NUMBER_ENTRIES(float, 32),
    KC_NUMBER_ENTRIES(float, 64),
    KC_NUMBER_ENTRIES(double, 32),
    KC_NUMBER_ENTRIES(double, 64),
    cast<double, float>("to f64"),
    cast<float, double>("from f64"),
    entry("from f64 rtz", [](double x) { return towards_zero(x); }),
    entry("from f64 odd", [](double x) { return to_odd(x); }),
    {"from f16", widen_halves, 1, 4, {2}},
    {"to f16", narrow_to_halves, 1, 2, {4}},
    entry("to f16 rtz", [](float x) { return Half::narrow<false>(x); }),
    entry("from bf16", [](uint16_t x) { return uint32_t{x} << 16; }),
    entry("to bf16", [](uint32_t x) { return to_brain_float(x, 0x7FFF + ((x >> 16) & 1)); }),
    entry("to bf16 rtz", [](uint32_t x) { return to_brain_float(x, 0); }),
    entry("from f8E5M2", [](uint8_t x) { return E5M2::widen(x); }),
    entry("to f8E5M2", [](float x) { return E5M2::narrow<true>(x); }),
    entry("to f8E5M2 rtz", [](float x) { return E5M2::narrow<false>(x); }),
    entry("from f8E4M3FN", [](uint8_t x) { return E4M3::widen(x); }),
    entry("to f8E4M3FN", [](float x) { return E4M3::narrow<true>(x); }),
    // Tensor cores ignore the low 13 bits of a float32; they do not round.
    entry("to tf32", [](uint32_t x) { return x & 0xFFFFE000; }),
};

#undef KC_RESIZE_ENTRIES
#undef KC_NUMBER_ENTRIES

}  // namespace
}  // namespace kettlecorn::executor
