#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <limits>
#include <numbers>

#include "executor/lanes/entry.hpp"

namespace kettlecorn::executor {
namespace {

constexpr double kPi = std::numbers::pi;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

double scaled_erfc(double x) {
  if (x < 25) return std::exp(x * x) * std::erfc(x);
  double sum = 1;
  for (int k = 8; k >= 1; --k) sum = 1 - sum * (2 * k - 1) / (2 * x * x);
  return sum / (x * std::sqrt(kPi));
}

// Newton's method on log(erfc(x)), which is concave, so that it converges from the far side.
double inverse_erfc(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? kInfinity : y == 2 ? -kInfinity : kNaN;
  const double tail = std::min(y, 2 - y);
  double x = std::sqrt(-std::log(tail));
  for (int i = 0; i < 8; ++i) {
    const double scaled = scaled_erfc(x);
    x += (std::log(scaled) - x * x - std::log(tail)) * scaled * std::sqrt(kPi) / 2;
  }
  return y > 1 ? -x : x;
}

double inverse_erf(double y) {
  if (!(std::abs(y) < 0.5)) return std::copysign(inverse_erfc(1 - std::abs(y)), y);
  double x = y;
  for (int i = 0; i < 6; ++i) x -= (std::erf(x) - y) * std::exp(x * x) * std::sqrt(kPi) / 2;
  return x;
}

// The power series of the modified Bessel function of order 0 or 1. Its terms have one sign.
double bessel_i(int order, double x) {
  double term = order == 0 ? 1 : x / 2;
  double sum = term;
  for (int k = 1; std::abs(term) > std::abs(sum) * 1e-17; ++k) {
    term *= x * x / (4.0 * k * (k + order));
    sum += term;
  }
  return std::isnan(x) ? x : sum;
}

double sin_pi(double x) {
  const double reduced = std::remainder(x, 2.0);
  return std::sin(kPi * (std::abs(reduced) > 0.5 ? std::copysign(1.0, reduced) - reduced : reduced));
}

double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

template <class T>
int32_t exponent_of(T x) {
  return std::isnan(x) || x == 0 ? INT_MIN : std::ilogb(x);
}

template <class U>
U reversed_bits(U x) {
  U result = 0;
  for (size_t i = 0; i < 8 * sizeof(U); ++i) result |= ((x >> i) & 1) << (8 * sizeof(U) - 1 - i);
  return result;
}

uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) result |= ((bytes >> (8 * ((selector >> (4 * i)) & 7))) & 0xFF) << (8 * i);
  return result;
}

float widen_e2m1(uint8_t code) {
  const int exponent = (code >> 1) & 3;
  const float magnitude =
      std::ldexp(static_cast<float>((exponent > 0 ? 2 : 0) + (code & 1)), std::max(exponent, 1) - 2);
  return (code & 8) != 0 ? -magnitude : magnitude;
}

// One expression for float32 and float64. The arguments are x, y, z, w and the integer n.
#define KC_UNARY(name, expression)                                     \
  entry(name, [](float x) { return static_cast<float>(expression); }), \
      entry(name, [](double x) { return static_cast<double>(expression); })
#define KC_BINARY(name, X, Y, expression)                                         \
  entry(name, [](X(float), Y(float)) { return static_cast<float>(expression); }), \
      entry(name, [](X(double), Y(double)) { return static_cast<double>(expression); })
#define KC_X(T) T x
#define KC_Y(T) T y
#define KC_N(T) int32_t n
#define KC_YZ(T) T y, T z
#define KC_YZW(T) T y, T z, T w
#define KC_STANDARD(name) KC_UNARY(#name, std::name(x))
#define KC_STANDARD2(name) KC_BINARY(#name, KC_X, KC_Y, std::name(x, y))
#define KC_TO(name, Result, expression)                                 \
  entry(name, [](float x) { return static_cast<Result>(expression); }), \
      entry(name, [](double x) { return static_cast<Result>(expression); })

// Conversions follow the rounding mode that the instruction sets.
constexpr LaneEntry kLibrary[] = {
    KC_STANDARD(acos),
    KC_STANDARD(acosh),
    KC_STANDARD(asin),
    KC_STANDARD(asinh),
    KC_STANDARD(atan),
    KC_STANDARD(atanh),
    KC_STANDARD(cbrt),
    KC_STANDARD(cos),
    KC_STANDARD(cosh),
    KC_STANDARD(erf),
    KC_STANDARD(erfc),
    KC_STANDARD(exp),
    KC_STANDARD(exp2),
    KC_STANDARD(expm1),
    KC_STANDARD(log),
    KC_STANDARD(log10),
    KC_STANDARD(log1p),
    KC_STANDARD(log2),
    KC_STANDARD(logb),
    KC_STANDARD(nearbyint),
    KC_STANDARD(rint),
    KC_STANDARD(round),
    KC_STANDARD(sin),
    KC_STANDARD(sinh),
    KC_STANDARD(tan),
    KC_STANDARD(tanh),
    KC_STANDARD(tgamma),
    KC_STANDARD(trunc),
    KC_STANDARD2(atan2),
    KC_STANDARD2(copysign),
    KC_STANDARD2(fdim),
    KC_STANDARD2(fmod),
    KC_STANDARD2(hypot),
    KC_STANDARD2(nextafter),
    KC_STANDARD2(pow),
    KC_STANDARD2(remainder),
    KC_UNARY("cospi", sin_pi(0.5 - std::abs(std::remainder(double{x}, 2.0)))),
    KC_UNARY("sinpi", sin_pi(x)),
    KC_UNARY("cyl_bessel_i0", bessel_i(0, x)),
    KC_UNARY("cyl_bessel_i1", bessel_i(1, x)),
    KC_UNARY("erfcinv", inverse_erfc(x)),
    KC_UNARY("erfcx", scaled_erfc(x)),
    KC_UNARY("erfinv", inverse_erf(x)),
    KC_UNARY("exp10", exp10(x)),
    KC_UNARY("j0", j0(x)),
    KC_UNARY("j1", j1(x)),
    KC_UNARY("y0", y0(x)),
    KC_UNARY("y1", y1(x)),
    KC_UNARY("lgamma", log_gamma(x)),
    KC_UNARY("normcdf", std::erfc(-x / std::numbers::sqrt2) / 2),
    KC_UNARY("normcdfinv", -std::numbers::sqrt2* inverse_erfc(2.0 * x)),
    KC_UNARY("rcbrt", 1 / std::cbrt(x)),
    KC_UNARY("rcp", 1 / x),
    KC_UNARY("saturate", x > 0 ? std::fmin(x, 1) : 0),
    // The GPU's `%` is less exact than fmod.
    KC_BINARY("remf", KC_X, KC_Y, std::isinf(y) ? x : std::fma(-std::trunc(x / y), y, x)),
    KC_BINARY("rhypot", KC_X, KC_Y, 1 / std::hypot(x, y)),
    KC_BINARY("norm3d", KC_X, KC_YZ, std::hypot(std::hypot(x, y), z)),
    KC_BINARY("rnorm3d", KC_X, KC_YZ, 1 / std::hypot(std::hypot(x, y), z)),
    KC_BINARY("norm4d", KC_X, KC_YZW, std::hypot(std::hypot(x, y), std::hypot(z, w))),
    KC_BINARY("rnorm4d", KC_X, KC_YZW, 1 / std::hypot(std::hypot(x, y), std::hypot(z, w))),
    KC_BINARY("ldexp", KC_X, KC_N, std::ldexp(x, n)),
    KC_BINARY("powi", KC_X, KC_N, std::pow(x, n)),
    KC_BINARY("jn", KC_N, KC_X, n < 0 ? kNaN : jn(n, x)),
    KC_BINARY("yn", KC_N, KC_X, n < 0 ? kNaN : yn(n, x)),
    KC_TO("ilogb", int32_t, exponent_of(x)),
    KC_TO("isnan", int32_t, std::isnan(x)),
    KC_TO("isinf", int32_t, std::isinf(x)),
    KC_TO("isfinite", int32_t, std::isfinite(x)),
    KC_TO("signbit", int32_t, std::signbit(x)),
    KC_TO("llround", int64_t, saturate<int64_t>(std::round(x))),
    KC_TO("round to signed", int32_t, saturate<int32_t>(std::nearbyint(x))),
    KC_TO("round to signed", int64_t, saturate<int64_t>(std::nearbyint(x))),
    KC_TO("round to unsigned", uint32_t, saturate<uint32_t>(std::nearbyint(x))),
    KC_TO("round to unsigned", uint64_t, saturate<uint64_t>(std::nearbyint(x))),
    entry("copy", [](uint32_t x) { return x; }),
    entry("copy", [](uint64_t x) { return x; }),
    entry("double2hiint", [](uint64_t x) { return static_cast<uint32_t>(x >> 32); }),
    entry("hiloint2double", [](uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }),
    entry("brev", [](uint32_t x) { return reversed_bits(x); }),
    entry("brev", [](uint64_t x) { return reversed_bits(x); }),
    entry("clz", [](uint32_t x) { return std::countl_zero(x); }),
    entry("clz", [](uint64_t x) { return std::countl_zero(x); }),
    entry("ffs", [](int32_t x) { return __builtin_ffs(x); }),
    entry("ffs", [](int64_t x) { return __builtin_ffsll(x); }),
    entry("popc", [](uint32_t x) { return std::popcount(x); }),
    entry("popc", [](uint64_t x) { return std::popcount(x); }),
    entry("byte_perm", [](uint32_t a, uint32_t b, uint32_t selector) { return permute_bytes(a, b, selector); }),
    entry("hadd", [](int32_t a, int32_t b) { return static_cast<int32_t>((int64_t{a} + b) >> 1); }),
    entry("rhadd", [](int32_t a, int32_t b) { return static_cast<int32_t>((int64_t{a} + b + 1) >> 1); }),
    entry("uhadd", [](uint32_t a, uint32_t b) { return static_cast<uint32_t>((uint64_t{a} + b) >> 1); }),
    entry("urhadd", [](uint32_t a, uint32_t b) { return static_cast<uint32_t>((uint64_t{a} + b + 1) >> 1); }),
    entry("mul24", [](int32_t a, int32_t b) { return static_cast<int32_t>(int64_t{a << 8 >> 8} * (b << 8 >> 8)); }),
    entry("umul24", [](uint32_t a, uint32_t b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }),
    entry("mulhi", [](int32_t a, int32_t b) { return static_cast<int32_t>(int64_t{a} * b >> 32); }),
    entry("mulhi", [](int64_t a, int64_t b) { return static_cast<int64_t>(__int128_t{a} * b >> 64); }),
    entry("sad", [](int32_t a, int32_t b, uint32_t c) { return static_cast<uint32_t>(std::abs(int64_t{a} - b) + c); }),
    entry("usad", [](uint32_t a, uint32_t b, uint32_t c) { return std::max(a, b) - std::min(a, b) + c; }),
    entry("from low e2m1", [](uint8_t pair) { return widen_e2m1(pair & 15); }),
    entry("from high e2m1", [](uint8_t pair) { return widen_e2m1(pair >> 4); }),
    entry("from e8m0", [](uint8_t code) { return code == 255 ? float{NAN} : as<float>(uint32_t{code} << 23); }),
};

}  // namespace

LaneTable scalar_library() { return table(kLibrary); }

}  // namespace kettlecorn::executor
