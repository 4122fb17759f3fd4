#include "executor/run/blocks.hpp"

#include <algorithm>

#include "executor/run/affine.hpp"

namespace kettlecorn::executor {
namespace {

template <size_t Bytes>
void alternate(std::byte* __restrict to, const std::byte* lower, const std::byte* upper, size_t runs) {
  for (size_t run = 0; run < runs; ++run) {
    std::memcpy(to + 2 * run * Bytes, lower + run * Bytes, Bytes);
    std::memcpy(to + (2 * run + 1) * Bytes, upper + run * Bytes, Bytes);
  }
}

}  // namespace

Extent extent_of(uint32_t bits_varied, Axis axis) {
  return {lane_count(bits_varied >> (axis.low + axis.bits)), size_t{1} << axis.bits,
          lane_count(bits_varied & all_bits(axis.low))};
}

uint32_t without_axis(uint32_t bits_varied, Axis axis) {
  return (bits_varied & all_bits(axis.low)) | (bits_varied >> (axis.low + axis.bits) << axis.low);
}

void move(const Instruction& in, Value* file) {
  Value& to = file[in.out];
  Value& from = file[in.in[0]];
  if (!in.flag || from.is_affine()) return copy(to, from);
  std::swap(to.data, from.data);
  to.set_dense(from.varying);
}

void remap(const Workspace& space, const Instruction& in, Value* file) {
  Value& out = file[in.out];
  const Value& from = file[in.in[0]];
  const auto set_bits = static_cast<uint32_t>(in.number);
  if (from.linear) {
    auto base = static_cast<uint64_t>(from.base);
    for (uint32_t rest = set_bits; rest != 0; rest &= rest - 1) base += from.steps[std::countr_zero(rest)];
    for (int b = 0; b < in.bits; ++b) out.steps[b] = in.bit_map[b] < 0 ? 0 : from.steps[in.bit_map[b]];
    return set_linear(out, static_cast<int64_t>(base));
  }
  Steps steps;
  int count = 0;
  uint32_t varying = 0;
  for (int b = 0; b < in.bits; ++b) {
    if (in.bit_map[b] < 0 || (from.varying >> in.bit_map[b] & 1) == 0) continue;
    varying |= 1U << b;
    steps[count++] = int64_t{from.width} << std::popcount(from.varying & all_bits(in.bit_map[b]));
  }
  const size_t first = set_bits == 0 ? 0 : stored_position(set_bits, from.varying);
  space.routines->copy_strided(out.data, from.data + first * from.width, steps.data(), count, from.width);
  out.set_dense(varying);
}

void interleave(const Workspace& space, const Instruction& in, Value* file) {
  Value& out = file[in.out];
  const uint32_t shared = file[in.in[0]].varying | file[in.in[1]].varying;
  const std::byte* lower = space.view(file[in.in[0]], shared, 0);
  const std::byte* upper = space.view(file[in.in[1]], shared, 1);
  const uint32_t below = shared & all_bits(in.axis.low);
  const size_t bytes = lane_count(below) * out.width;
  const size_t runs = lane_count(shared ^ below);
  out.set_dense(below | in.axis.mask() | (shared ^ below) << 1);
  switch (bytes) {
    case 4:
      return alternate<4>(out.data, lower, upper, runs);
    case 8:
      return alternate<8>(out.data, lower, upper, runs);
    case 16:
      return alternate<16>(out.data, lower, upper, runs);
    case 32:
      return alternate<32>(out.data, lower, upper, runs);
    default:
      for (size_t run = 0; run < runs; ++run) {
        std::memcpy(out.data + 2 * run * bytes, lower + run * bytes, bytes);
        std::memcpy(out.data + (2 * run + 1) * bytes, upper + run * bytes, bytes);
      }
  }
}

void extract(const Workspace& space, const Instruction& in, Value* file, uint32_t lane) {
  Value& from = file[in.in[0]];
  copy_element(file[in.out].data, space.stored(from) + stored_position(lane, from.varying) * from.width, from.width);
}

void insert(const Workspace& space, const Instruction& in, Value* file, uint32_t lane) {
  Value& out = file[in.out];
  if (out.varying != all_bits(in.bits)) {
    std::memcpy(out.data, space.view(out, all_bits(in.bits), 0), size_t{out.width} << in.bits);
    out.set_dense(all_bits(in.bits));
  }
  copy_element(out.data + size_t{lane} * out.width, file[in.in[0]].data, out.width);
}

// An index out of range gives an unspecified element on a GPU, and a kernel may go on to discard it.
void gather(const Workspace& space, const Instruction& in, Value* file, Value& indices) {
  Value& out = file[in.out];
  const auto length_bits = static_cast<int>(in.number);
  const std::byte* from = space.view(file[in.in[0]], all_bits(in.bits - in.axis.bits + length_bits), 0);
  const auto* picks = space.view<uint64_t>(indices, all_bits(in.bits), 1);
  for (size_t lane = 0; lane < size_t{1} << in.bits; ++lane) {
    const size_t row = (lane >> (in.axis.low + in.axis.bits) << length_bits) + (picks[lane] & all_bits(length_bits));
    const size_t source = (row << in.axis.low) + (lane & all_bits(in.axis.low));
    copy_element(out.data + lane * out.width, from + source * out.width, out.width);
  }
  out.set_dense(all_bits(in.bits));
}

// A value out of range wraps around, as on the GPU, which has at least one bin for each of a warp's 32 threads.
void histogram(const Workspace& space, const Instruction& in, Value* file) {
  const uint32_t lanes = all_bits(static_cast<int>(in.number));
  const auto* values = space.view<uint64_t>(file[in.in[0]], lanes, 0);
  const auto* mask = space.view<uint8_t>(file[in.in[1]], lanes, 1);
  auto* counts = file[in.out].elements<uint32_t>();
  std::fill_n(counts, size_t{1} << in.bits, 0);
  for (size_t lane = 0; lane <= lanes; ++lane) {
    const uint64_t bin = values[lane] & all_bits(std::max<int>(in.bits, 5));
    if (mask[lane] != 0 && bin <= all_bits(in.bits)) ++counts[bin];
  }
  file[in.out].set_dense(all_bits(in.bits));
}

void fold(const Workspace& space, const Instruction& in, Value* file) {
  const uint32_t varied = file[in.in[0]].varying | in.axis.mask();
  space.routines->fold(file[in.out].elements<float>(), space.view<float>(file[in.in[0]], varied, 0),
                       extent_of(varied, in.axis), static_cast<Fold>(in.number));
  file[in.out].set_dense(without_axis(varied, in.axis));
}

// A GPU adds in a tree. Adding in a line is as exact only in float64.
void running_sum(const Workspace& space, const Instruction& in, Value* file) {
  const uint32_t varied = file[in.in[0]].varying | in.axis.mask();
  const Extent extent = extent_of(varied, in.axis);
  const auto* from = space.view<float>(file[in.in[0]], varied, 0);
  auto* to = file[in.out].elements<float>();
  const size_t stride = in.flag ? -extent.inner : extent.inner;
  for (size_t outer = 0; outer < extent.outer; ++outer) {
    for (size_t inner = 0; inner < extent.inner; ++inner) {
      size_t at = (outer * extent.length + (in.flag ? extent.length - 1 : 0)) * extent.inner + inner;
      double total = -0.0;
      for (size_t step = 0; step < extent.length; ++step, at += stride) to[at] = static_cast<float>(total += from[at]);
    }
  }
  file[in.out].set_dense(varied);
}

void dot(const Workspace& space, const Instruction& in, Value* file) {
  const auto [rows, columns, depth] = in.product;
  const int batch = in.bits - rows - columns;
  Value& out = file[in.out];
  const std::byte* left = space.view(file[in.in[0]], all_bits(batch + rows + depth), 0);
  const std::byte* right = space.view(file[in.in[1]], all_bits(batch + depth + columns), 1);
  const std::byte* addend = space.view(file[in.in[2]], all_bits(in.bits), 2);
  for (size_t at = 0; at < size_t{out.width} << batch; at += out.width) {
    space.routines->dot(out.data + (at << (rows + columns)), left + (at << (rows + depth)),
                        right + (at << (depth + columns)), addend + (at << (rows + columns)),
                        {size_t{1} << rows, size_t{1} << columns, size_t{1} << depth},
                        static_cast<Accumulator>(in.number));
  }
  out.set_dense(all_bits(in.bits));
}

}  // namespace kettlecorn::executor
