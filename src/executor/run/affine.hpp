#pragma once

#include "executor/program.hpp"
#include "executor/run/value.hpp"

// Integer arithmetic on whole blocks at once, for values that are linear in their index bits.
namespace kettlecorn::executor {

struct Span {
  int64_t low, high;  // inclusive
};

// The least and greatest lane of an affine value, unless some lane wraps around.
std::optional<Span> span_of(const Value& value);

// Completes a value whose `steps` have been set.
void set_linear(Value& out, int64_t base);

// Each returns false if the result has to be worked out lane by lane.
bool try_add(Value& out, const Value& left, const Value& right, int64_t factor);  // left + right * factor
bool try_multiply(Value& out, const Value& left, const Value& right);
bool try_shift_left(Value& out, const Value& left, const Value& right);
bool try_divide(Value& out, const Value& left, const Value& right, bool remainder);
bool try_resize(Value& out, const Value& from, bool is_unsigned);
bool try_compare(Value& out, const Value& left, const Value& right, Comparison kind, bool is_unsigned);

}  // namespace kettlecorn::executor
