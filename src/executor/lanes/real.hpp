#pragma once

#include "executor/lanes/entry.hpp"

namespace kettlecorn::executor {
namespace {

inline float multiply_add(float a, float b, float c) {
#ifdef __FMA__
  return __builtin_fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

constexpr float kRoundingBias = 12582912.0F;  // adding 1.5 * 2^23 leaves the nearest integer in the low bits

// e^r * 2^n for |r| <= ln(2) / 2, by Taylor's series. `biased` is n + kRoundingBias.
inline float scaled_exponential(float r, float biased) {
  float sum = multiply_add(r, 1.0F / 5040, 1.0F / 720);
  sum = multiply_add(sum, r, 1.0F / 120);
  sum = multiply_add(sum, r, 1.0F / 24);
  sum = multiply_add(sum, r, 1.0F / 6);
  sum = multiply_add(sum, r, 0.5F);
  sum = multiply_add(multiply_add(sum, r, 1.0F), r, 1.0F);
  const uint32_t n = as<uint32_t>(biased) - as<uint32_t>(kRoundingBias);
  const auto half = static_cast<uint32_t>(static_cast<int32_t>(n) >> 1);  // two factors reach the subnormals
  return sum * as<float>((half + 127) << 23) * as<float>((n - half + 127) << 23);
}

// glibc's vector exp takes a scalar path for each lane that underflows, and a masked softmax has many.
inline float exponential(float x) {
  const float inside = x < -104.0F ? 0.0F : x > 89.0F ? 89.0F : x;
  const float biased = multiply_add(inside, 1.44269504F, kRoundingBias);
  const float n = biased - kRoundingBias;
  const float r = multiply_add(n, 2.12194440e-4F, multiply_add(n, -0.693359375F, inside));
  const float result = scaled_exponential(r, biased);
  return x < -104.0F ? 0.0F : result;
}

inline float power_of_two(float x) {
  const float inside = x < -150.0F ? 0.0F : x > 129.0F ? 129.0F : x;
  const float biased = inside + kRoundingBias;
  const float result = scaled_exponential((inside - (biased - kRoundingBias)) * 0.693147181F, biased);
  return x < -150.0F ? 0.0F : result;
}

#define KC_REAL_ENTRIES(T, F)                                                                                       \
  entry("addf", [](T a, T b) { return a + b; }), entry("subf", [](T a, T b) { return a - b; }),                     \
      entry("mulf", [](T a, T b) { return a * b; }), entry("divf", [](T a, T b) { return a / b; }),                 \
      entry("negf", [](T a) { return -a; }), entry("absf", [](T a) { return __builtin_fabs##F(a); }),               \
      entry("fma", [](T a, T b, T c) { return __builtin_fma##F(a, b, c); }),                                        \
      entry("sqrt", [](T a) { return __builtin_sqrt##F(a); }),                                                      \
      entry("rsqrt", [](T a) { return 1 / __builtin_sqrt##F(a); }),                                                 \
      entry("floor", [](T a) { return __builtin_floor##F(a); }),                                                    \
      entry("ceil", [](T a) { return __builtin_ceil##F(a); }),                                                      \
      entry("maxnumf", [](T a, T b) { return a > b || b != b ? a : b; }),                                           \
      entry("minnumf", [](T a, T b) { return a < b || b != b ? a : b; }),                                           \
      entry("maximumf", [](T a, T b) { return a > b || a != a ? a : b; }),                                          \
      entry("minimumf", [](T a, T b) { return a < b || a != a ? a : b; }),                                          \
      entry("f.oeq", [](T a, T b) { return flag(a == b); }), entry("f.une", [](T a, T b) { return flag(a != b); }), \
      entry("f.olt", [](T a, T b) { return flag(a < b); }), entry("f.ole", [](T a, T b) { return flag(a <= b); }),  \
      entry("f.one", [](T a, T b) { return flag(a < b || b < a); }),                                                \
      entry("f.ord", [](T a, T b) { return flag(a == a && b == b); })

#if defined(__AVX2__)
// The rest comes from glibc's libmvec. A short block is padded, so a value's result never depends on its lane.
using Floats = Vector<float>::Type;

#if defined(__AVX512F__)
#define KC_VECTOR_SYMBOL(operands, name) __asm__("_ZGVeN16" operands "_" #name "f")
#else
#define KC_VECTOR_SYMBOL(operands, name) __asm__("_ZGVdN8" operands "_" #name "f")
#endif

#define KC_LIBRARY_FUNCTIONS(X) X(log) X(log2) X(log1p) X(expm1) X(sin) X(cos) X(tanh) X(erf) X(atan)
#define KC_DECLARE(name) extern "C" Floats kc_vector_##name(Floats) KC_VECTOR_SYMBOL("v", name);
KC_LIBRARY_FUNCTIONS(KC_DECLARE)
extern "C" Floats kc_vector_pow(Floats, Floats) KC_VECTOR_SYMBOL("vv", pow);

template <auto Function, size_t... Index>
void library_lanes(void* out, const void* const* in, size_t count) {
  const size_t bytes = count * sizeof(float);
  const auto operand = [&](size_t which, size_t at) {
    const char* from = static_cast<const char*>(in[which]) + at;
    if (at + kVectorBytes <= bytes) return read<Floats>(from);
    Floats padded = Floats{} + 1.0F;
    __builtin_memcpy(&padded, from, bytes - at);
    return padded;
  };
  for (size_t at = 0; at < bytes; at += kVectorBytes) {
    const Floats result = Function(operand(Index, at)...);
    char* to = static_cast<char*>(out) + at;
    at + kVectorBytes <= bytes ? write(to, result) : void(__builtin_memcpy(to, &result, bytes - at));
  }
}

#define KC_LIBRARY_ENTRY(name) {#name, library_lanes<kc_vector_##name, 0>, 1, 4, {4}},
#endif

// NOLINTBEGIN(misc-redundant-expression): x != x is the test for NaN that vectorises
constexpr LaneEntry kRealEntries[] = {
    KC_REAL_ENTRIES(float, f),
    KC_REAL_ENTRIES(double, ),
    entry("exp", [](float x) { return exponential(x); }),
    entry("exp2", [](float x) { return power_of_two(x); }),
#if defined(__AVX2__)
    KC_LIBRARY_FUNCTIONS(KC_LIBRARY_ENTRY){"pow", library_lanes<kc_vector_pow, 0, 1>, 2, 4, {4, 4}},
#endif
};
// NOLINTEND(misc-redundant-expression)

}  // namespace
}  // namespace kettlecorn::executor
