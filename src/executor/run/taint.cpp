#include <algorithm>

#include "executor/run/blocks.hpp"
#include "executor/run/machine.hpp"

// Each register has a twin of one byte for each lane, which says whether the lane came from memory that cannot be
// trusted. Loading such memory is no fault: a kernel may discard it.
namespace kettlecorn::executor {
namespace {

uint8_t worst(const Workspace& space, Value& taint) {
  const auto* lanes = space.stored<uint8_t>(taint);
  return *std::max_element(lanes, lanes + lane_count(taint.varying));
}

// Keeps a clean value uniform, and so quick to follow.
void simplify(Value& taint) {
  uint8_t any = 0;
  for (const uint8_t lane : std::span(taint.elements<uint8_t>(), lane_count(taint.varying))) any |= lane;
  if (any == 0) taint.set_uniform(0);
}

void choose(Machine& m, Value& out, Value& condition, Value& if_true, Value& if_false) {
  const uint32_t varied = condition.varying | if_true.varying | if_false.varying;
  m.space.expand(if_true, varied, out.data);
  m.space.routines->replace_inactive(out.data, m.space.view<uint8_t>(condition, varied, 0),
                                     m.space.view(if_false, varied, 1), lane_count(varied), 1);
  out.set_dense(varied);
  simplify(out);
}

// A clean operand that is 0 for `and`, or true for `or`, decides the lane alone.
void shield(Machine& m, const Instruction& in, Value& out) {
  for (const Register operand : {in.in[0], in.in[1]}) {
    Value& value = m.values[operand];
    const uint32_t varied = out.varying | value.varying | m.taints[operand].varying;
    const std::byte* elements = m.space.view(value, varied, 0);
    const auto* own = m.space.view<uint8_t>(m.taints[operand], varied, 1);
    const auto* before = m.space.view<uint8_t>(out, varied, 2);
    for (size_t lane = 0; lane < lane_count(varied); ++lane) {
      const std::byte* element = elements + lane * value.width;
      const bool zero = std::all_of(element, element + value.width, [](std::byte b) { return b == std::byte{0}; });
      out.elements<uint8_t>()[lane] = own[lane] == 0 && zero == (in.shield == Shield::zero) ? 0 : before[lane];
    }
    out.set_dense(varied);
  }
  simplify(out);
}

void lanewise(Machine& m, const Instruction& in, Value& out) {
  if (in.shield == Shield::unselected) {
    choose(m, out, m.values[in.in[0]], m.taints[in.in[1]], m.taints[in.in[2]]);
    return merge_taint(m, out, m.taints[in.in[0]]);
  }
  out.set_uniform(0);
  for (size_t i = 0; i < in.arity; ++i) merge_taint(m, out, m.taints[in.in[i]]);
  if (in.shield != Shield::none) shield(m, in, out);
}

void along_axis(Machine& m, const Instruction& in, Value& out) {
  const uint32_t varied = m.taints[in.in[0]].varying | in.axis.mask();
  const Extent extent = extent_of(varied, in.axis);
  const auto* from = m.space.view<uint8_t>(m.taints[in.in[0]], varied, 0);
  auto* to = out.elements<uint8_t>();
  for (size_t line = 0; line < extent.outer * extent.inner; ++line) {
    uint8_t seen = 0;
    for (size_t step = 0; step < extent.length; ++step) {
      const size_t position = in.flag ? extent.length - 1 - step : step;
      const size_t at = (line / extent.inner * extent.length + position) * extent.inner + line % extent.inner;
      seen = std::max(seen, from[at]);
      to[in.op == Op::fold ? line : at] = seen;
    }
  }
  out.set_dense(in.op == Op::fold ? without_axis(varied, in.axis) : varied);
}

// Garbage spoils its whole row or column of the product, even beside zeros: it may be NaN.
void product(Machine& m, const Instruction& in, Value& out) {
  const auto [rows, columns, depth] = in.product;
  const int batch = in.bits - rows - columns;
  const auto* left = m.space.view<uint8_t>(m.taints[in.in[0]], all_bits(batch + rows + depth), 0);
  const auto* right = m.space.view<uint8_t>(m.taints[in.in[1]], all_bits(batch + depth + columns), 1);
  auto* by_column = reinterpret_cast<uint8_t*>(m.space.scratch[2]);
  std::fill_n(by_column, size_t{1} << (batch + columns), 0);
  for (size_t at = 0; at < size_t{1} << (batch + depth + columns); ++at) {
    uint8_t& column = by_column[(at >> (depth + columns) << columns) + (at & all_bits(columns))];
    column = std::max(column, right[at]);
  }
  m.space.expand(m.taints[in.in[2]], all_bits(in.bits), out.data);
  for (size_t row = 0; row < size_t{1} << (batch + rows); ++row) {
    const uint8_t by_row = *std::max_element(left + (row << depth), left + ((row + 1) << depth));
    for (size_t column = 0; column < size_t{1} << columns; ++column) {
      uint8_t& lane = out.elements<uint8_t>()[(row << columns) + column];
      lane = std::max({lane, by_row, by_column[(row >> rows << columns) + column]});
    }
  }
  out.set_dense(all_bits(in.bits));
}

void written(Machine& m, const Instruction& in) {
  Value& taint = m.spare_taints[0];
  taint.set_uniform(m.control_taint);
  for (size_t i = 0; i < in.arity; ++i) merge_taint(m, taint, m.taints[in.in[i]]);
  if (in.out != kNoRegister) m.taints[in.out].set_uniform(0);
}

void result(Machine& m, const Instruction& in, Value& out) {
  const auto lane = [&] { return *m.values[in.in[1]].elements<uint32_t>(); };
  switch (in.op) {
    case Op::move:
      return move(in, m.taints);
    case Op::remap:
      return remap(m.space, in, m.taints);
    case Op::interleave:
      return interleave(m.space, in, m.taints);
    case Op::extract:
      return extract(m.space, in, m.taints, lane());
    case Op::insert:
      return insert(m.space, in, m.taints, lane());
    case Op::gather:
      gather(m.space, in, m.taints, m.values[in.in[1]]);
      return merge_taint(m, out, m.taints[in.in[1]]);
    case Op::histogram:
      m.spare_taints[1].set_uniform(0);
      choose(m, m.spare_taints[0], m.values[in.in[1]], m.taints[in.in[0]], m.spare_taints[1]);
      return out.set_uniform(std::max(worst(m.space, m.spare_taints[0]), worst(m.space, m.taints[in.in[1]])));
    case Op::fold:
    case Op::running_sum:
      return along_axis(m, in, out);
    case Op::dot:
      return product(m, in, out);
    case Op::load:
      choose(m, out, m.values[in.in[1]], m.taints[in.in[0]], m.taints[in.in[2]]);
      return merge_taint(m, out, m.taints[in.in[1]]);
    default:
      return lanewise(m, in, out);
  }
}

}  // namespace

void merge_taint(Machine& machine, Value& into, Value& more) {
  if (more.is_zero()) return;
  if (into.is_zero()) return copy(into, more);
  const uint32_t varied = into.varying | more.varying;
  const auto* first = machine.space.view<uint8_t>(into, varied, 0);
  const auto* second = machine.space.view<uint8_t>(more, varied, 1);
  std::transform(first, first + lane_count(varied), second, into.elements<uint8_t>(),
                 [](uint8_t a, uint8_t b) { return std::max(a, b); });
  into.set_dense(varied);
}

void propagate_taint(Machine& machine, const Instruction& in) {
  if (in.op == Op::store || in.op == Op::atomic) return written(machine, in);
  const std::span operands(in.in.data(), in.arity);
  const bool clean = std::ranges::all_of(operands, [&](Register each) { return machine.taints[each].is_zero(); });
  if (in.out != kNoRegister) {
    Value& out = machine.taints[in.out];
    return clean && in.op != Op::insert ? out.set_uniform(0) : result(machine, in, out);
  }
  if (clean || (in.op != Op::jump_unless && in.op != Op::loop_enter)) return;
  // Whatever the program stores after such a branch may depend on it.
  for (const Register each : operands) {
    machine.control_taint = std::max(machine.control_taint, worst(machine.space, machine.taints[each]));
  }
}

}  // namespace kettlecorn::executor
