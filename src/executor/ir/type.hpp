#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace kettlecorn::executor {

// Triton limits a block to 2^20 elements, and each of its dimensions to a power of two.
constexpr int kMaxBits = 20;

enum class Scalar : uint8_t { i1, i8, i16, i32, i64, f8e4m3, f8e5m2, f16, bf16, f32, f64, other };

std::optional<Scalar> scalar_named(std::string_view name);
std::string_view name_of(Scalar scalar);
int width_of(Scalar scalar);         // in bytes
Scalar integer_of_width(int bytes);  // `other` if there is none
inline bool is_float(Scalar scalar) { return scalar >= Scalar::f8e4m3 && scalar <= Scalar::f64; }

struct Type {
  Scalar scalar = Scalar::other;  // for a pointer, what it finally points to
  int indirection = 0;            // 1 for a pointer or a descriptor, 2 for a pointer to a pointer
  std::vector<int> shape;         // the base-2 logarithm of each dimension; empty for a scalar

  bool is_pointer() const { return indirection > 0; }
  bool is_float() const { return !is_pointer() && executor::is_float(scalar); }
  bool is(Scalar wanted) const { return !is_pointer() && scalar == wanted; }
  int width() const { return is_pointer() ? 8 : width_of(scalar); }

  // How many bits an element's row-major index has, and how many of them belong to dimensions after `axis`.
  int bits() const { return bits_after(-1); }
  int bits_after(int axis) const;

  Type with(Scalar element) const { return {element, 0, shape}; }
  Type shaped(std::vector<int> dimensions) const { return {scalar, indirection, std::move(dimensions)}; }
  Type pointee() const { return {scalar, indirection - 1, shape}; }
};

}  // namespace kettlecorn::executor
