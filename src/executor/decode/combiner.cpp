#include <bit>
#include <numeric>
#include <optional>

#include "executor/decode/decoder.hpp"

// Reductions, scans and maps, whose regions are written for single elements.
namespace kettlecorn::executor {
namespace {

size_t yield_count(const Region& region) {
  for (const Block& block : region) {
    if (!block.operations.empty() && block.operations.back().name.ends_with(".return")) {
      return block.operations.back().operands.size();
    }
  }
  return 0;
}

// A region with branches, loops or effects has to be run for one lane at a time.
Operands apply_to_each_lane(Decoder& d, const Region& region, const Operands& blocks, const std::vector<int>& shape) {
  const Type index{Scalar::i32, 0, {}};
  Operands counter;
  d.assign(counter, {d.constant(index, 0)});
  const Operands control{counter[0], d.constant(index, uint64_t{1} << index.shaped(shape).bits()),
                         d.constant(index, 1)};
  // The results must exist before the loop, but their types are known only after it: leave room to start them.
  const size_t room = d.position();
  const size_t count = yield_count(region);
  for (size_t i = 0; i < count; ++i) d.append({.op = Op::jump, .number = static_cast<int64_t>(d.position() + 1)});

  const size_t start = d.position();
  Operands elements;
  for (const Operand& block : blocks) {
    elements.push_back(d.compute({.op = Op::extract}, block.type.shaped({}), {block, counter[0]}));
  }
  Operands results;
  for (const Operand& element : d.expand(region, {}, elements)) {
    d.require(element.type.bits() == 0 && results.size() < count, "its region does not yield single elements");
    const Operand result = d.variable(element.type.shaped(shape));
    d.program().body[room + results.size()] = {.op = Op::constant, .out = result.id};
    d.append({.op = Op::insert, .bits = static_cast<uint8_t>(result.type.bits()), .out = result.id},
             {element, counter[0]});
    results.push_back(result);
  }
  d.append({.op = Op::loop_next, .number = static_cast<int64_t>(start)}, control);
  return results;
}

Operands apply(Decoder& d, const Region& region, Operands blocks) {
  const std::vector<int> shape = d.common_shape(blocks);
  if (!Decoder::is_lanewise(region)) return apply_to_each_lane(d, region, blocks, shape);
  Operands results = d.expand(region, {}, blocks);
  for (Operand& result : results) {
    d.common_shape({result, blocks.front().shaped(shape)});
    d.require(!shape.empty() || result.type.bits() == 0, "its region does not yield single elements");
    result = result.shaped(shape);
  }
  return results;
}

Operands combine(Decoder& d, const Operation& op, Operands earlier, const Operands& later) {
  earlier.insert(earlier.end(), later.begin(), later.end());
  Operands results = apply(d, op.region(0), std::move(earlier));
  d.require(results.size() == later.size(), "its combiner yields the wrong number of values");
  return results;
}

Operands halves(Decoder& d, const Operands& blocks, int bit, bool upper) {
  Operands result;
  for (const Operand& block : blocks) result.push_back(d.half(block, bit, upper));
  return result;
}

Axis axis_of(Decoder& d, const Operation& op) {
  const Type& type = d.operand(op, 0).type;
  const int axis = op.integer("axis");
  d.require(axis >= 0 && axis < std::ssize(type.shape), "its axis is out of range");
  for (const Operand& each : d.values(op.operands)) d.require(each.type.shape == type.shape, "its operands differ");
  return {static_cast<uint8_t>(type.bits_after(axis)), static_cast<uint8_t>(type.shape[axis])};
}

// The commonest combiners have instructions of their own.
std::optional<Fold> plain_fold(Decoder& d, const Operation& op) {
  const Block& block = op.region(0).front();
  if (op.operands.size() != 1 || !d.operand(op, 0).type.is(Scalar::f32) || block.operations.size() != 2) return {};
  const Operation& step = block.operations[0];
  if (step.operands != block.arguments || block.operations[1].operands != step.results) return {};
  if (step.name == "arith.addf") return Fold::sum;
  if (step.name == "arith.maxnumf") return Fold::max;
  return step.name == "arith.minnumf" ? std::optional(Fold::min) : std::nullopt;
}

// Combines the two halves of the axis until one element is left, as the GPU's butterfly does.
Operands reduce(Decoder& d, const Operation& op) {
  const Axis axis = axis_of(d, op);
  Operands blocks = d.values(op.operands);
  std::vector<int> shape = blocks[0].type.shape;
  shape.erase(shape.begin() + op.integer("axis"));
  if (const std::optional<Fold> kind = plain_fold(d, op)) {
    return {d.compute({.op = Op::fold, .number = static_cast<int64_t>(*kind), .axis = axis},
                      blocks[0].type.shaped(shape), blocks)};
  }
  for (int bit = axis.low + axis.bits - 1; bit >= axis.low; --bit) {
    const Operands lower = halves(d, blocks, bit, false);
    blocks = combine(d, op, lower, halves(d, blocks, bit, true));
  }
  for (Operand& block : blocks) block = block.shaped(shape);
  return blocks;
}

// Sklansky's scan: in ever longer stretches, the total of the first half is combined into all of the second.
Operands scan(Decoder& d, const Operation& op) {
  const Axis axis = axis_of(d, op);
  const bool reverse = op.attribute("reverse") == "true";
  Operands blocks = d.values(op.operands);
  const Type type = blocks[0].type;
  if (plain_fold(d, op) == Fold::sum) {
    return {d.compute({.op = Op::running_sum, .flag = reverse, .axis = axis}, type, blocks)};
  }
  for (int bit = axis.low; bit < axis.low + axis.bits; ++bit) {
    const Operands first = halves(d, blocks, bit, reverse);
    BitMap map(type.bits() - 1);
    std::iota(map.begin(), map.end(), 0);
    std::fill(map.begin() + axis.low, map.begin() + bit, -1);
    const uint32_t last_lane = reverse ? 0 : (1U << bit) - (1U << axis.low);
    Operands totals;
    for (const Operand& block : first) totals.push_back(d.remap(block, block.type.shape, map, last_lane));
    const Operands second = combine(d, op, totals, halves(d, blocks, bit, !reverse));
    for (size_t i = 0; i < blocks.size(); ++i) {
      blocks[i] = d.interleave(reverse ? second[i] : first[i], reverse ? first[i] : second[i], bit).shaped(type.shape);
    }
  }
  return blocks;
}

// With `pack` the region takes that many neighbouring elements of each operand, and yields as many of each result.
Operands map_elementwise(Decoder& d, const Operation& op) {
  const Type type = d.operand(op, 0).type;
  const auto pack = static_cast<uint32_t>(op.integer("pack"));
  const int pack_bits = std::countr_zero(pack);
  if (!std::has_single_bit(pack) || pack_bits > std::min(type.bits(), 6)) d.unsupported("this pack");
  BitMap map(type.bits() - pack_bits);
  std::iota(map.begin(), map.end(), pack_bits);
  Operands parts;
  for (const Operand& block : d.values(op.operands)) {
    d.require(block.type.shape == type.shape, "its operands differ");
    for (uint32_t i = 0; i < pack; ++i) parts.push_back(d.remap(block, {type.bits() - pack_bits}, map, i));
  }
  parts = apply(d, op.region(0), parts);
  Operands results;
  for (auto first = parts.begin(); parts.end() - first >= pack; first += pack) {
    results.push_back(d.interleave_all({first, first + pack}).shaped(type.shape));
  }
  return results;
}

}  // namespace

void add_combiner_rules(Rules& rules) {
  rules.insert({{"tt.reduce", {reduce}}, {"tt.scan", {scan}}, {"tt.map_elementwise", {map_elementwise}}});
}

}  // namespace kettlecorn::executor
