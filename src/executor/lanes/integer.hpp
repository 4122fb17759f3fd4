#pragma once

#include "executor/lanes/entry.hpp"

namespace kettlecorn::executor {
namespace {

// A GPU does not trap on division by zero, but sets every bit. Division in float64 is exact for 32 bits, and has vector
// instructions.
template <class S, class U>
S signed_quotient(S a, S b) {
  const S divisor = b == 0 || b == -1 ? 1 : b;
  const S quotient = sizeof(S) == 4 ? static_cast<S>(static_cast<double>(a) / divisor) : a / divisor;
  return b == 0 ? -1 : b == -1 ? static_cast<S>(0 - static_cast<U>(a)) : quotient;
}

template <class U>
U unsigned_quotient(U a, U b) {
  return b == 0 ? ~U{0} : a / b;
}

// Shifts by the width or more give what PTX gives.
#define KC_INTEGER_ENTRIES(S, U)                                                                                      \
  entry("addi", [](U a, U b) -> U { return a + b; }), entry("subi", [](U a, U b) -> U { return a - b; }),             \
      entry("muli", [](U a, U b) -> U { return a * b; }),                                                             \
      entry("divsi", [](S a, S b) { return signed_quotient<S, U>(a, b); }),                                           \
      entry("divui", [](U a, U b) { return unsigned_quotient(a, b); }),                                               \
      entry("remsi", [](S a, S b) -> U { return b == 0 ? ~U{0} : U(a) - U(signed_quotient<S, U>(a, b)) * U(b); }),    \
      entry("remui", [](U a, U b) -> U { return b == 0 ? ~U{0} : a % b; }),                                           \
      entry("shli", [](U a, U b) -> U { return b < 8 * sizeof(U) ? a << b : 0; }),                                    \
      entry("shrui", [](U a, U b) -> U { return b < 8 * sizeof(U) ? a >> b : 0; }),                                   \
      entry("shrsi", [](S a, U b) -> S { return a >> (b < 8 * sizeof(U) ? b : 8 * sizeof(U) - 1); }),                 \
      entry("minsi", [](S a, S b) { return a < b ? a : b; }), entry("maxsi", [](S a, S b) { return a > b ? a : b; }), \
      entry("minui", [](U a, U b) { return a < b ? a : b; }),                                                         \
      entry("absi", [](S a) -> U { return a < 0 ? 0 - U(a) : U(a); }),                                                \
      entry("eq", [](U a, U b) { return flag(a == b); }), entry("ne", [](U a, U b) { return flag(a != b); }),         \
      entry("slt", [](S a, S b) { return flag(a < b); }), entry("sle", [](S a, S b) { return flag(a <= b); }),        \
      entry("ult", [](U a, U b) { return flag(a < b); }), entry("ule", [](U a, U b) { return flag(a <= b); }),        \
      entry("offset1", [](uint64_t p, S i) { return p + uint64_t(i); }),                                              \
      entry("offset2", [](uint64_t p, S i) { return p + uint64_t(i) * 2; }),                                          \
      entry("offset4", [](uint64_t p, S i) { return p + uint64_t(i) * 4; }),                                          \
      entry("offset8", [](uint64_t p, S i) { return p + uint64_t(i) * 8; })

#define KC_BITWISE_ENTRIES(U)                                                                                     \
  entry("andi", [](U a, U b) -> U { return a & b; }), entry("ori", [](U a, U b) -> U { return a | b; }),          \
      entry("xori", [](U a, U b) -> U { return a ^ b; }), entry("maxui", [](U a, U b) { return a > b ? a : b; }), \
      entry("select", [](uint8_t condition, U a, U b) { return condition != 0 ? a : b; })

constexpr LaneEntry kIntegerEntries[] = {
    KC_INTEGER_ENTRIES(int32_t, uint32_t),
    KC_INTEGER_ENTRIES(int64_t, uint64_t),
    KC_BITWISE_ENTRIES(uint8_t),
    KC_BITWISE_ENTRIES(uint16_t),
    KC_BITWISE_ENTRIES(uint32_t),
    KC_BITWISE_ENTRIES(uint64_t),
    entry("mulhiui", [](uint32_t a, uint32_t b) { return static_cast<uint32_t>(uint64_t{a} * b >> 32); }),
    entry("mulhiui", [](uint64_t a, uint64_t b) { return static_cast<uint64_t>(__uint128_t{a} * b >> 64); }),
};

#undef KC_INTEGER_ENTRIES
#undef KC_BITWISE_ENTRIES

}  // namespace
}  // namespace kettlecorn::executor
