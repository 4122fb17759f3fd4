#pragma once

#include <optional>
#include <set>
#include <vector>

#include "executor/ir/module.hpp"

// What Triton's compiler deduces about each block of integers or pointers, and so may rely on. Where its rules and
// these differ, these know less. Every length and divisor is a power of two, and is kept as its exponent.
namespace kettlecorn::executor {

struct AxisFacts {
  int contiguity = 0;    // the lanes count upwards in groups of this length
  int divisibility = 0;  // of the first lane of each such group; for a pointer, in bytes
  int constancy = 0;     // the lanes are equal in groups of this length

  bool operator==(const AxisFacts&) const = default;
};

struct AxisInfo {
  std::vector<AxisFacts> axes;  // a scalar has one; nothing is known of those that are missing
  std::optional<int64_t> constant;
  std::set<int> hint_lines;  // of the hints that it draws on

  AxisFacts operator[](size_t axis) const { return axis < axes.size() ? axes[axis] : AxisFacts(); }
  bool operator==(const AxisInfo&) const = default;
};

// One `tt.load` or `tt.store`.
struct AccessInfo {
  const Operation* op = nullptr;
  AxisInfo pointer;
  std::optional<AxisInfo> mask;
};

enum class Hints : bool { ignored, trusted };

// The accesses of the kernel's own body, in the order of the text.
std::vector<AccessInfo> analyse_axes(const Function& kernel, Hints hints);

// The exponent of the largest power of two that divides a number.
int divisibility_of(int64_t number);

}  // namespace kettlecorn::executor
