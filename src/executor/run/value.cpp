#include "executor/run/value.hpp"

namespace kettlecorn::executor {

size_t stored_position(uint32_t index, uint32_t space) {
  size_t position = 0;
  for (int packed = 0; space != 0; space &= space - 1, ++packed) {
    position |= size_t{(index >> std::countr_zero(space)) & 1} << packed;
  }
  return position;
}

int packed_steps(const Value& value, uint32_t space, Steps& steps) {
  int count = 0;
  for (; space != 0; space &= space - 1) steps[count++] = value.linear ? value.steps[std::countr_zero(space)] : 0;
  return count;
}

void Workspace::expand(const Value& value, uint32_t space, std::byte* to) const {
  if (value.is_uniform()) return routines->fill(to, value.data, lane_count(space), value.width);
  Steps steps;
  if (value.linear) {
    const int count = packed_steps(value, space, steps);
    return routines->generate(to, value.base, steps.data(), count, value.width);
  }
  int count = 0;
  for (int64_t stride = value.width; space != 0; space &= space - 1) {
    const bool varies = (value.varying & space & -space) != 0;
    steps[count++] = varies ? stride : 0;
    stride <<= varies ? 1 : 0;
  }
  routines->copy_strided(to, value.data, steps.data(), count, value.width);
}

const std::byte* Workspace::make_view(Value& value, uint32_t space, size_t which) const {
  std::byte* to = value.varying == space ? value.data : scratch[which];
  expand(value, space, to);
  value.filled |= value.varying == space;
  return to;
}

void Workspace::map(LaneFunction function, Value& out, std::span<Value* const> operands) const {
  uint32_t space = 0;
  bool any_uniform = false;
  for (const Value* operand : operands) {
    space |= operand->varying;
    any_uniform |= operand->is_uniform();
  }
  const size_t count = lane_count(space);
  const bool in_stretches = any_uniform && count > kStretch;
  std::array<const void*, kMaxOperands> in{};
  for (size_t i = 0; i < operands.size(); ++i) {
    in[i] = view(*operands[i], in_stretches && operands[i]->is_uniform() ? kStretch - 1 : space, i);
  }
  out.set_dense(space);
  if (!in_stretches) return function(out.data, in.data(), count);
  for (size_t at = 0; at < count; at += kStretch) {
    function(out.data + at * out.width, in.data(), kStretch);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i]->is_uniform()) continue;
      in[i] = static_cast<const std::byte*>(in[i]) + operands[i]->width * kStretch;
    }
  }
}

bool Workspace::equal(Value& left, Value& right) const {
  const uint32_t space = left.varying | right.varying;
  return std::memcmp(view(left, space, 0), view(right, space, 1), lane_count(space) * left.width) == 0;
}

void copy(Value& to, const Value& from) {
  to.varying = from.varying;
  to.linear = from.linear;
  to.filled = !from.linear;
  if (from.linear) {
    to.base = from.base;
    to.steps = from.steps;
  } else if (from.is_uniform()) {
    copy_element(to.data, from.data, from.width);
  } else {
    std::memcpy(to.data, from.data, lane_count(from.varying) * from.width);
  }
}

}  // namespace kettlecorn::executor
