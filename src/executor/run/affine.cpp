#include "executor/run/affine.hpp"

#include <algorithm>

namespace kettlecorn::executor {
namespace {

constexpr Steps kFlat{};
constexpr int64_t kLargest = int64_t{1} << 57;  // 21 terms, or their differences, cannot overflow

const Steps& steps_of(const Value& value) { return value.linear ? value.steps : kFlat; }

int64_t wrapping_multiply_add(int64_t a, int64_t b, int64_t factor) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b) * static_cast<uint64_t>(factor));
}

void scale(Value& out, const Value& from, int64_t factor) {
  const Steps& steps = steps_of(from);
  for (int b = 0; b < out.bits; ++b) out.steps[b] = wrapping_multiply_add(0, steps[b], factor);
  set_linear(out, wrapping_multiply_add(0, first_lane(from), factor));
}

}  // namespace

std::optional<Span> span_of(const Value& value) {
  if (!value.is_affine()) return std::nullopt;
  const auto base = static_cast<uint64_t>(first_lane(value));
  uint64_t low = base;
  uint64_t high = base;
  uint64_t excess = base + kLargest;
  for (int b = 0; value.linear && b < value.bits; ++b) {
    const int64_t step = value.steps[b];
    low += std::min<int64_t>(step, 0);
    high += std::max<int64_t>(step, 0);
    excess |= static_cast<uint64_t>(step) + kLargest;
  }
  const Span span{static_cast<int64_t>(low), static_cast<int64_t>(high)};
  const bool fits =
      sign_extended(span.low, value.width) == span.low && sign_extended(span.high, value.width) == span.high;
  return excess < 2 * kLargest && fits ? std::optional(span) : std::nullopt;
}

void set_linear(Value& out, int64_t base) {
  const int width = out.width;
  uint32_t varying = 0;
  for (int b = 0; b < out.bits; ++b) {
    out.steps[b] = sign_extended(out.steps[b], width);
    varying |= static_cast<uint32_t>(out.steps[b] != 0) << b;
  }
  if (varying == 0) return out.set_uniform(base);
  out.varying = varying;
  out.base = sign_extended(base, width);
  out.linear = true;
  out.filled = false;
}

bool try_add(Value& out, const Value& left, const Value& right, int64_t factor) {
  if (!left.is_affine() || !right.is_affine()) return false;
  if (right.width < out.width && right.linear && !span_of(right)) return false;
  const Steps& first = steps_of(left);
  const Steps& second = steps_of(right);
  for (int b = 0; b < out.bits; ++b) out.steps[b] = wrapping_multiply_add(first[b], second[b], factor);
  set_linear(out, wrapping_multiply_add(first_lane(left), first_lane(right), factor));
  return true;
}

bool try_multiply(Value& out, const Value& left, const Value& right) {
  const Value& factor = left.is_uniform() ? left : right;
  const Value& other = left.is_uniform() ? right : left;
  if (!factor.is_uniform() || !other.is_affine()) return false;
  scale(out, other, first_lane(factor));
  return true;
}

bool try_shift_left(Value& out, const Value& left, const Value& right) {
  if (!left.is_affine() || !right.is_uniform()) return false;
  const auto count = static_cast<uint64_t>(first_lane(right));
  scale(out, left, count < 64 ? static_cast<int64_t>(uint64_t{1} << count) : 0);
  return true;
}

// Dividing the base and each step on its own is right so long as their remainders cannot add up to the divisor.
bool try_divide(Value& out, const Value& left, const Value& right, bool remainder) {
  if (!left.is_affine() || !right.is_uniform()) return false;
  const int64_t divisor = first_lane(right);
  const std::optional<Span> span = span_of(left);
  if (divisor <= 0 || !span || span->low != first_lane(left) || span->low < 0) return false;
  if (span->high < divisor) {
    remainder ? copy(out, left) : out.set_uniform(0);
    return true;
  }
  const Steps& steps = steps_of(left);
  int64_t left_over = span->low % divisor;
  for (int b = 0; b < out.bits; ++b) {
    const int64_t quotient = steps[b] < divisor ? 0 : steps[b] / divisor;
    const int64_t rest = steps[b] - quotient * divisor;
    left_over += rest;
    if (left_over >= divisor) return false;
    out.steps[b] = remainder ? rest : quotient;
  }
  set_linear(out, remainder ? span->low % divisor : span->low / divisor);
  return true;
}

bool try_resize(Value& out, const Value& from, bool is_unsigned) {
  if (!from.linear) return false;
  if (out.width > from.width) {
    const std::optional<Span> span = span_of(from);
    if (!span || (is_unsigned && span->low < 0)) return false;
  }
  out.steps = from.steps;
  set_linear(out, from.base);
  return true;
}

bool try_compare(Value& out, const Value& left, const Value& right, Comparison kind, bool is_unsigned) {
  if (!left.is_affine() || !right.is_affine()) return false;
  const std::optional<Span> a = span_of(left);
  const std::optional<Span> b = span_of(right);
  if (!a || !b || (is_unsigned && (a->low < 0 || b->low < 0))) return false;
  const int64_t low = a->low - b->high;
  const int64_t high = a->high - b->low;
  const int64_t limit = kind == Comparison::at_most ? 1 : 0;
  const bool ordered = kind == Comparison::less || kind == Comparison::at_most;
  if (ordered ? low < limit && high >= limit : low <= 0 && high >= 0) return false;
  out.set_uniform((ordered ? high < limit : kind == Comparison::unequal) ? 1 : 0);
  return true;
}

}  // namespace kettlecorn::executor
