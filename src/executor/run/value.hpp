#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <span>

#include "executor/ir/type.hpp"
#include "executor/lanes/routines.hpp"

namespace kettlecorn::executor {

using Steps = std::array<int64_t, kMaxBits>;

// The content of a register. It stores one element for each setting of the index bits that it varies with, so a splat
// is one element and a broadcast row is one row. Offsets and pointers are usually linear in those bits, and then no
// elements are stored until something needs them.
struct Value {
  std::byte* data = nullptr;
  uint32_t varying = 0;
  uint8_t width = 0;
  uint8_t bits = 0;
  bool linear = false;  // lane i is `base` plus steps[b] for each bit b of i, modulo the width; never when uniform
  bool filled = true;   // `data` holds the elements
  int64_t base = 0;
  Steps steps{};

  bool is_uniform() const { return varying == 0; }
  bool is_affine() const { return linear || is_uniform(); }
  bool is_zero() const { return is_uniform() && data[0] == std::byte{0}; }  // for booleans and taints

  template <class T>
  T* elements() const {
    return reinterpret_cast<T*>(data);
  }

  void set_dense(uint32_t bits_varied) {
    varying = bits_varied;
    linear = false;
    filled = true;
  }

  // Every buffer has room for 8 bytes, and x86 puts the low ones first.
  void set_uniform(int64_t number) {
    set_dense(0);
    std::memcpy(data, &number, sizeof number);
  }
};

inline size_t lane_count(uint32_t space) { return size_t{1} << std::popcount(space); }
inline uint32_t all_bits(int bits) { return (1U << bits) - 1; }

inline int64_t sign_extended(int64_t number, int width) {
  const int spare = 64 - 8 * width;
  return static_cast<int64_t>(static_cast<uint64_t>(number) << spare) >> spare;
}

inline uint64_t zero_extended(int64_t number, int width) {
  return static_cast<uint64_t>(number) & (~uint64_t{0} >> (64 - 8 * width));
}

// Calls body(T{}) with the unsigned integer type of that many bytes.
template <class Body>
void with_element_type(size_t width, Body&& body) {
  if (width == 4) return body(uint32_t{});
  if (width == 8) return body(uint64_t{});
  return width == 2 ? body(uint16_t{}) : body(uint8_t{});
}

// Much quicker than a memcpy of unknown length.
inline void copy_element(std::byte* to, const std::byte* from, size_t width) {
  with_element_type(width, [&]<class T>(T) { std::memcpy(to, from, sizeof(T)); });
}

inline bool same_element(const std::byte* first, const std::byte* second, size_t width) {
  bool same = false;
  with_element_type(width, [&]<class T>(T) { same = std::memcmp(first, second, sizeof(T)) == 0; });
  return same;
}

// The integer in lane 0 of an affine value.
inline int64_t first_lane(const Value& value) {
  if (value.linear) return value.base;
  switch (value.width) {
    case 4:
      return *value.elements<int32_t>();
    case 8:
      return *value.elements<int64_t>();
    case 2:
      return *value.elements<int16_t>();
    default:
      return *value.elements<int8_t>();
  }
}

// The position of lane `index` among the stored elements of a value that varies with `space`.
size_t stored_position(uint32_t index, uint32_t space);

// The steps of an affine value along the bits of `space`, packed together. Returns how many there are.
int packed_steps(const Value& value, uint32_t space, Steps& steps);

// A uniform operand is expanded to this many lanes only, and used again for each such stretch.
constexpr uint32_t kStretch = 256;

// Room to expand operands in, and the routines that do it.
struct Workspace {
  const Routines* routines = nullptr;
  std::array<std::byte*, kMaxOperands + 1> scratch{};

  // The value's elements for each setting of the bits in `space`, which includes those that it varies with.
  template <class T = std::byte>
  const T* view(Value& value, uint32_t space, size_t which) const {
    const bool ready = value.varying == space && value.filled;
    return reinterpret_cast<const T*>(ready ? value.data : make_view(value, space, which));
  }

  template <class T = std::byte>
  const T* stored(Value& value) const {
    return view<T>(value, value.varying, 0);
  }

  void expand(const Value& value, uint32_t space, std::byte* to) const;
  void map(LaneFunction function, Value& out, std::span<Value* const> operands) const;
  bool equal(Value& left, Value& right) const;

 private:
  const std::byte* make_view(Value& value, uint32_t space, size_t which) const;
};

void copy(Value& to, const Value& from);

}  // namespace kettlecorn::executor
