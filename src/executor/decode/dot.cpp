#include <numeric>

#include "executor/decode/decoder.hpp"

namespace kettlecorn::executor {
namespace {

Operand multiply(Decoder& d, const Operand& left, const Operand& right, const Operand& addend, bool on_tensor_cores) {
  const std::vector<int>& shape = addend.type.shape;
  const size_t rank = shape.size();
  d.require(rank >= 2 && left.type.shape.size() == rank, "its shapes do not fit");
  const int depth = left.type.shape.back();
  std::vector<int> left_shape = shape;
  std::vector<int> right_shape = shape;
  left_shape[rank - 1] = right_shape[rank - 2] = depth;
  d.require(left.type.shape == left_shape && right.type.shape == right_shape, "its shapes do not fit");

  const Accumulator kind = addend.type.is(Scalar::f32)   ? Accumulator::f32
                           : addend.type.is(Scalar::f64) ? Accumulator::f64
                                                         : Accumulator::i32;
  const ProductBits product{static_cast<uint8_t>(shape[rank - 2]), static_cast<uint8_t>(shape[rank - 1]),
                            static_cast<uint8_t>(depth)};
  return d.compute({.op = Op::dot, .flag = on_tensor_cores, .number = static_cast<int64_t>(kind), .product = product},
                   addend.type, {left, right, addend});
}

// `tf32x3` and the `bf16x` modes are ways to come close to float32, and are run as float32.
Operands dot(Decoder& d, const Operation& op) {
  const Scalar result = d.operand(op, 2).type.scalar;
  const Scalar wide = !is_float(result) ? Scalar::i32 : result == Scalar::f64 ? result : Scalar::f32;
  Operands operands;
  for (size_t i = 0; i < 3; ++i) {
    const Operand& each = d.operand(op, i);
    const bool truncated = i < 2 && each.type.is(Scalar::f32) && op.attribute("inputPrecision") == "tf32";
    operands.push_back(truncated && wide == Scalar::f32 ? d.lanes("to tf32", wide, {each})
                       : is_float(wide)                 ? d.convert(each, wide)
                                                        : d.resize(each, wide, false));
  }
  const std::string_view precision = op.attribute("inputPrecision");
  const bool is_ieee = d.operand(op, 0).type.is(Scalar::f32) && (precision.empty() || precision == "ieee");
  const Operand product = multiply(d, operands[0], operands[1], operands[2], !is_ieee);
  return {is_float(wide) ? d.convert(product, result) : product};
}

// An operand of `dot_scaled` as float32. `depth_axis` is its axis of reduction, and `other_axis` the one beside it.
Operand unpack(Decoder& d, const Operation& op, size_t& next, const std::string& side) {
  Operand block = d.operand(op, next++);
  const int rank = static_cast<int>(block.type.shape.size());
  d.require(rank >= 2, "its shapes do not fit");
  const int depth_axis = side == "lhs" ? rank - 1 : rank - 2;
  const int other_axis = side == "lhs" ? rank - 2 : rank - 1;
  if (op.attribute(side) == "e2m1") {
    const int packed = op.attribute(side + "_k_pack") == "false" ? other_axis : depth_axis;
    std::vector<int> shape = block.type.shape;
    ++shape[packed];
    const Operand low = d.lanes("from low e2m1", Scalar::f32, {block});
    const Operand high = d.lanes("from high e2m1", Scalar::f32, {block});
    block = d.interleave(low, high, block.type.bits_after(packed)).shaped(shape);
  }
  block = d.convert(block, Scalar::f32);
  if (!op.labels.contains(next)) return block;

  // The scales are laid out [batch][other][depth / group] on both sides.
  const Operand& stored = d.operand(op, next++);
  const Operand scale =
      stored.type.is_float() ? d.convert(stored, Scalar::f32) : d.lanes("from e8m0", Scalar::f32, {stored});
  const std::vector<int>& shape = block.type.shape;
  d.require(std::ssize(scale.type.shape) == rank, "its shapes do not fit");
  const int group = shape[depth_axis] - scale.type.shape.back();
  d.require(group >= 0 && scale.type.bits() + group == block.type.bits(), "its shapes do not fit");
  BitMap map(block.type.bits(), -1);
  const auto place = [&](int at, int count, int from) { std::iota(map.begin() + at, map.begin() + at + count, from); };
  const int matrix = shape[depth_axis] + shape[other_axis];
  place(block.type.bits_after(depth_axis) + group, shape[depth_axis] - group, 0);
  place(block.type.bits_after(other_axis), shape[other_axis], shape[depth_axis] - group);
  place(matrix, block.type.bits() - matrix, matrix - group);
  return d.lanes("mulf", Scalar::f32, {block, d.remap(scale, shape, map)});
}

Operands dot_scaled(Decoder& d, const Operation& op) {
  size_t next = 0;
  const Operand left = unpack(d, op, next, "lhs");
  const Operand right = unpack(d, op, next, "rhs");
  const Operand& addend = d.operand(op, next);
  return {d.convert(multiply(d, left, right, d.convert(addend, Scalar::f32), true), addend.type.scalar)};
}

}  // namespace

void add_dot_rules(Rules& rules) { rules.insert({{"tt.dot", {dot}}, {"tt.dot_scaled", {dot_scaled}}}); }

}  // namespace kettlecorn::executor
