#pragma once

#include "executor/run/machine.hpp"

namespace kettlecorn::executor {

// Active lanes whose addresses follow one another inside one tensor.
struct Run {
  const Tensor& tensor;
  uint64_t pointer;
  size_t lane, count;
};

// The addresses of one load, store or atomic, for each setting of the index bits in `varied`: those given, and those of
// a hinted vector. It uses scratch buffers 0 and 1.
class Access {
 public:
  Access(Machine& machine, const Instruction& in, uint32_t varying, size_t width)
      : machine(machine),
        in(in),
        varied(varying | layout().hinted_vector.mask()),
        width(width),
        pointer_(machine.values[in.in[0]]) {
    Value& condition = machine.values[in.in[1]];
    if (!condition.is_uniform()) mask = machine.space.view<uint8_t>(condition, varied, 1);
    if (!pointer_.is_affine()) return;
    bits = packed_steps(pointer_, varied, steps);
    while (row_bits_ < bits && steps[row_bits_] == static_cast<int64_t>(width << row_bits_)) ++row_bits_;
  }

  bool has_rows() const { return pointer_.is_affine() && (row_bits_ >= 2 || row_bits_ == bits); }

  const uint64_t* addresses() {
    if (addresses_ == nullptr) addresses_ = machine.space.view<uint64_t>(pointer_, varied, 0);
    return addresses_;
  }

  // Throws at the first active lane that is out of bounds.
  template <class Visit>
  void for_each_run(Visit&& visit) {
    const auto checked = [&](uint64_t pointer, size_t lane, size_t count) {
      const Tensor* tensor = machine.worker.memory.holding(pointer, pointer + (count - 1) * width, width);
      if (tensor == nullptr) out_of_bounds(pointer);
      visit(Run{*tensor, pointer, lane, count});
    };
    has_rows() ? for_each_row(checked) : for_each_stretch(checked);
  }

  Op kind() const { return in.op == Op::probe ? static_cast<Op>(in.number) : in.op; }
  const Layout& layout() const { return machine.worker.program.layouts[in.layout]; }
  int warp_of(size_t lane) const;  // the first, if several hold it
  int64_t element_of(const Tensor& tensor, uint64_t pointer) const;
  RaceReport race(Conflict conflict, const Tensor& tensor, uint64_t pointer, Owner other = kSeveral) const;

  Machine& machine;
  const Instruction& in;
  const uint32_t varied;
  const size_t width;
  const uint8_t* mask = nullptr;  // null if all lanes are active
  Steps steps;                    // if the pointer is affine
  int bits = 0;

 private:
  template <class Visit>
  void for_each_row(const Visit& visit) {
    const size_t length = size_t{1} << row_bits_;
    auto pointer = static_cast<uint64_t>(first_lane(pointer_));
    for (size_t lane = 0;;) {
      if (mask == nullptr) visit(pointer, lane, length);
      for (size_t at = mask == nullptr ? length : find(lane, 0, length, 1); at < length;) {
        const size_t end = find(lane, at, length, 0);
        visit(pointer + at * width, lane + at, end - at);
        at = find(lane, end, length, 1);
      }
      lane += length;
      if (lane >> bits != 0) return;
      const int raised = std::countr_zero(lane);
      pointer += steps[raised];
      for (int b = row_bits_; b < raised; ++b) pointer -= steps[b];
    }
  }

  template <class Visit>
  void for_each_stretch(const Visit& visit) {
    const uint64_t* pointers = addresses();
    const size_t count = lane_count(varied);
    for (size_t lane = 0, end = 1; lane < count; lane = end++) {
      if (mask != nullptr && mask[lane] == 0) continue;
      while (end < count && pointers[end] == pointers[end - 1] + width && (mask == nullptr || mask[end] != 0)) ++end;
      visit(pointers[lane], lane, end - lane);
    }
  }

  // The first position from `at` in the row that starts at `lane` where the mask is `wanted`, or `length`.
  size_t find(size_t lane, size_t at, size_t length, uint8_t wanted) const {
    if (at == length || mask[lane + at] == wanted) return at;
    const void* found = std::memchr(mask + lane + at, wanted, length - at);
    return found == nullptr ? length : static_cast<const uint8_t*>(found) - (mask + lane);
  }

  [[noreturn]] void out_of_bounds(uint64_t pointer) const;

  Value& pointer_;
  const uint64_t* addresses_ = nullptr;
  int row_bits_ = 0;
};

// Collects the tainted lanes of an instruction's result, and marks them once the access is done.
class LaneTaints {
 public:
  explicit LaneTaints(Access& access) : access_(access) {}

  // These return the taint that they give the lane.
  uint8_t read_garbage(const Tensor& tensor, uint64_t pointer, size_t lane, Shadow::State state);
  template <class MakeFault>
  uint8_t add(size_t lane, TaintKind kind, const MakeFault& make_fault, int safe_warp = kNoWarp) {
    if (const uint8_t taint = known_cause(kind, safe_warp)) return mark(lane, taint);
    return mark_new(lane, {&access_.in, kind, safe_warp, make_fault()});
  }

  void apply();

 private:
  uint8_t known_cause(TaintKind kind, int safe_warp);
  uint8_t mark_new(size_t lane, Cause cause);
  uint8_t mark(size_t lane, uint8_t taint);

  Access& access_;
  bool any_ = false;
};

inline bool is_foreign(Owner found, Owner own) { return found != kNobody && (found & kSeveral) != own; }

inline bool any_foreign(const Owner* owners, size_t count, Owner own) {
  if (count == 1) return is_foreign(*owners, own);
  Owner any = 0;
  for (size_t i = 0; i < count; ++i) any |= (owners[i] & kSeveral) == own ? 0 : owners[i];
  return any != 0;
}

}  // namespace kettlecorn::executor
