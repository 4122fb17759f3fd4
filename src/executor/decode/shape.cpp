#include <algorithm>
#include <numeric>

#include "executor/decode/decoder.hpp"

namespace kettlecorn::executor {
namespace {

constexpr auto kMisfit = "its shapes do not fit";

Operands range(Decoder& d, const Operation& op) {
  return {d.compute({.op = Op::range, .number = op.integer("start")}, op.last_type().with(Scalar::i32), {})};
}

Operands grid_query(Decoder& d, const Operation& op) {
  const size_t axis = std::string_view("xyz").find(op.word(0));
  d.require(axis < 3, "its axis is not x, y or z");
  const Op query = op.name == "tt.get_program_id" ? Op::program_id : Op::program_count;
  return {d.compute({.op = query, .number = static_cast<int64_t>(axis)}, {Scalar::i32, 0, {}}, {})};
}

// For all that leave the elements in row-major order.
Operands reshape(Decoder& d, const Operation& op) {
  const Operand& source = d.operand(op, 0);
  const std::vector<int> shape = op.name == "tt.unsplat" ? std::vector<int>() : op.last_type().shape;
  Operand result = source.shaped(shape);
  d.require(source.type.bits() == 0 || source.type.bits() == result.type.bits(), kMisfit);
  return {result};
}

Operands broadcast(Decoder& d, const Operation& op) {
  const Operand& source = d.operand(op, 0);
  const std::vector<int>& shape = op.last_type().shape;
  d.require(shape.size() == source.type.shape.size(), kMisfit);
  BitMap map;
  int next = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int had = source.type.shape[axis];
    d.require(had == 0 || had == shape[axis], kMisfit);
    for (int b = 0; b < shape[axis]; ++b) map.push_back(had == 0 ? -1 : next++);
  }
  return {d.remap(source, shape, map)};
}

Operands transpose(Decoder& d, const Operation& op) {
  const Operand& source = d.operand(op, 0);
  const std::vector<int> order = op.integers("order");
  std::vector<int> axes(source.type.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  d.require(std::ranges::is_permutation(order, axes), "its order is not a permutation");
  std::vector<int> shape(order.size());
  BitMap map;
  for (size_t axis = order.size(); axis-- > 0;) {
    shape[axis] = source.type.shape[order[axis]];
    for (int b = 0; b < shape[axis]; ++b) map.push_back(source.type.bits_after(order[axis]) + b);
  }
  return {d.remap(source, shape, map)};
}

Operands join(Decoder& d, const Operation& op) {
  std::vector<int> shape = d.operand(op, 0).type.shape;
  shape.push_back(1);
  return {d.interleave(d.operand(op, 0), d.operand(op, 1), 0).shaped(shape)};
}

Operands concatenate(Decoder& d, const Operation& op) {
  return {d.interleave(d.operand(op, 0), d.operand(op, 1), d.operand(op, 0).type.bits())};
}

Operands split(Decoder& d, const Operation& op) {
  const Operand& source = d.operand(op, 0);
  std::vector<int> shape = source.type.shape;
  d.require(!shape.empty() && shape.back() == 1, kMisfit);
  shape.pop_back();
  return {d.half(source, 0, false).shaped(shape), d.half(source, 0, true).shaped(shape)};
}

Operands gather(Decoder& d, const Operation& op) {
  const Operand& source = d.operand(op, 0);
  const Operand indices = d.resize(d.operand(op, 1), Scalar::i64, false);
  const int axis = op.integer("axis");
  std::vector<int> shape = indices.type.shape;
  d.require(axis >= 0 && axis < std::ssize(shape) && shape.size() == source.type.shape.size(), kMisfit);
  const Axis along{static_cast<uint8_t>(indices.type.bits_after(axis)), static_cast<uint8_t>(shape[axis])};
  shape[axis] = source.type.shape[axis];
  d.require(shape == source.type.shape, kMisfit);
  return {d.compute({.op = Op::gather, .number = shape[axis], .axis = along}, source.type.shaped(indices.type.shape),
                    {source, indices})};
}

Operands histogram(Decoder& d, const Operation& op) {
  const Operand values = d.resize(d.operand(op, 0), Scalar::i64, false);
  const Operand mask = op.operands.size() > 1 ? d.operand(op, 1) : d.constant(values.type.with(Scalar::i1), 1);
  d.require(mask.type.is(Scalar::i1) && mask.type.bits() == values.type.bits(), kMisfit);
  return {
      d.compute({.op = Op::histogram, .number = values.type.bits()}, op.last_type().with(Scalar::i32), {values, mask})};
}

}  // namespace

void add_shape_rules(Rules& rules) {
  rules.insert({{"tt.make_range", {range}},
                {"tt.get_program_id", {grid_query}},
                {"tt.get_num_programs", {grid_query}},
                {"tt.splat", {reshape}},
                {"tt.unsplat", {reshape}},
                {"tt.reshape", {reshape}},
                {"tt.expand_dims", {reshape}},
                {"tt.broadcast", {broadcast}},
                {"tt.trans", {transpose}},
                {"tt.join", {join}},
                {"tt.cat", {concatenate}},
                {"tt.split", {split}},
                {"tt.gather", {gather}},
                {"tt.histogram", {histogram}}});
}

}  // namespace kettlecorn::executor
