#include <algorithm>

#include "executor/lanes/dispatch.hpp"
#include "executor/run/access.hpp"

namespace kettlecorn::executor {
namespace {

void copy_bytes(std::byte* to, const std::byte* from, size_t bytes) {
  bytes == 4 ? std::memcpy(to, from, 4) : std::memcpy(to, from, bytes);
}

void count(const Access& access, const Run& run) {
  Tally& tally = access.machine.worker.tallies[run.tensor.index];
  const size_t bytes = run.count * access.width;
  tally.bytes += bytes;
  tally.low = std::min(tally.low, run.pointer);
  tally.high = std::max(tally.high, run.pointer + bytes);
  tally.last_program = access.machine.number;
  tally.last_line = access.in.line;
}

// Null where races are not looked for: in a launch of one program, and in stores to parts of an element.
Owner* owners_of(const Access& access, const Run& run) {
  Memory& memory = access.machine.worker.memory;
  Allocation& allocation = *run.tensor.allocation;
  if (!memory.tracks_owners() || access.width >> allocation.shift == 0) return nullptr;
  return memory.owners_of(allocation) + allocation.granule(run.pointer);
}

// The taints of the lanes that are written, or null if all are clean. `varied` must cover them.
const uint8_t* written_taints(Machine& machine, uint32_t varied) {
  if (machine.taints == nullptr || machine.spare_taints[0].is_zero()) return nullptr;
  return machine.space.view<uint8_t>(machine.spare_taints[0], varied, 3);
}

// Accounts for a tainted lane that is about to be written.
void write_tainted(const Access& access, const Tensor& tensor, std::byte* to, uint8_t taint, bool changes) {
  const Cause& cause = access.machine.causes[taint - 1];
  if (cause.race && changes && !access.machine.synchronised)
    throw race_fault(access.machine.site(*cause.reader), *cause.race);
  if (!cause.race && tensor.allocation->shadow != nullptr) {
    tensor.allocation->shadow->mark_derived(to, access.width, cause.source);
  }
}

// Some element of the run was written by another program.
void write_contested(const Access& access, const Run& run, const std::byte* from, Owner* owners) {
  const Machine& machine = access.machine;
  const size_t size = size_t{1} << run.tensor.allocation->shift;
  std::byte* to = host_address(run.pointer);
  for (size_t at = 0; at < run.count * access.width; at += size, ++owners) {
    const Owner other = *owners;
    std::atomic_thread_fence(std::memory_order_acquire);
    const bool foreign = is_foreign(other, machine.owner);
    const bool same = std::memcmp(to + at, from + at, size) == 0;
    if (foreign && !same && !machine.synchronised) {
      const Conflict conflict = (other & kByAtomic) != 0 ? Conflict::store_and_atomic : Conflict::two_stores;
      throw race_fault(machine.site(access.in), access.race(conflict, run.tensor, run.pointer + at, other));
    }
    std::memcpy(to + at, from + at, size);
    std::atomic_thread_fence(std::memory_order_release);
    *owners = foreign && same ? kSeveral : machine.owner;
  }
}

// A thread claims elements after it has written them, so whoever sees the claim also sees the value to compare with.
void write(const Access& access, const Run& run, const std::byte* from) {
  Machine& machine = access.machine;
  const size_t bytes = run.count * access.width;
  const size_t granules = bytes >> run.tensor.allocation->shift;
  std::byte* to = host_address(run.pointer);
  if (machine.worker.program.has_open_loop && std::memcmp(to, from, bytes) != 0) ++machine.worker.changes;
  Owner* owners = owners_of(access, run);
  if (owners != nullptr && any_foreign(owners, granules, machine.owner))
    return write_contested(access, run, from, owners);
  copy_bytes(to, from, bytes);
  std::atomic_thread_fence(std::memory_order_release);
  if (owners != nullptr) std::fill_n(owners, granules, machine.owner);
}

// The arithmetic of one atomic instruction, on elements held in the low bytes of 64 bits.
class Updater {
 public:
  Updater(const Instruction& in, const Routines& routines)
      : kind_(static_cast<Atomic>(in.number)), element_(in.element), width_(width_of(in.element)) {
    if (kind_ != Atomic::float_add || width_ != 2) return;
    const int single = 4;
    widen_ = find_lanes(routines, element_ == Scalar::f16 ? "from f16" : "from bf16", single, std::span(&width_, 1));
    narrow_ = find_lanes(routines, element_ == Scalar::f16 ? "to f16" : "to bf16", width_, std::span(&single, 1));
  }

  uint64_t operator()(uint64_t old, uint64_t value, uint64_t expected) const {
    const auto as_signed = [&](uint64_t bits) { return sign_extended(static_cast<int64_t>(bits), width_); };
    switch (kind_) {
      case Atomic::float_add:
        return sum(old, value);
      case Atomic::bit_and:
        return old & value;
      case Atomic::bit_or:
        return old | value;
      case Atomic::bit_xor:
        return old ^ value;
      case Atomic::add:
        return zero_extended(static_cast<int64_t>(old + value), width_);
      case Atomic::max:
        return as_signed(value) > as_signed(old) ? value : old;
      case Atomic::min:
        return as_signed(value) < as_signed(old) ? value : old;
      case Atomic::umax:
        return std::max(old, value);
      case Atomic::umin:
        return std::min(old, value);
      case Atomic::exchange:
        return value;
      default:
        return old == expected ? value : old;
    }
  }

 private:
  static uint32_t apply(LaneFunction function, uint32_t bits) {
    uint32_t result = 0;
    const void* in = &bits;
    if (function != nullptr) function(&result, &in, 1);
    return function != nullptr ? result : bits;
  }

  uint64_t sum(uint64_t a, uint64_t b) const {
    if (width_ == 8) return std::bit_cast<uint64_t>(std::bit_cast<double>(a) + std::bit_cast<double>(b));
    const auto widen = [&](uint64_t bits) { return std::bit_cast<float>(apply(widen_, static_cast<uint32_t>(bits))); };
    return apply(narrow_, std::bit_cast<uint32_t>(widen(a) + widen(b)));
  }

  Atomic kind_;
  Scalar element_;
  int width_;
  LaneFunction widen_ = nullptr, narrow_ = nullptr;
};

// Follows garbage and races through one lane of an atomic.
void track_atomic(Access& access, const Run& lane, uint8_t taint, bool changes, Suspicion& suspicion) {
  std::byte* to = host_address(lane.pointer);
  Shadow* shadow = lane.tensor.allocation->shadow;
  const Shadow::State state = shadow == nullptr ? Shadow::State::clean : shadow->state_of(to, access.width);
  if (shadow != nullptr) shadow->mark_clean(to, access.width);
  if (state != Shadow::State::clean) {
    const uint8_t held = suspicion.read_garbage(lane.tensor, lane.pointer, lane.lane, state);
    if (static_cast<Atomic>(access.in.number) != Atomic::exchange)
      write_tainted(access, lane.tensor, to, held, changes);
  }
  if (taint != 0) write_tainted(access, lane.tensor, to, taint, changes);
}

// Kernels with atomics run on one thread, which also fixes the order of their float additions.
template <class T>
void update(Access& access) {
  Machine& machine = access.machine;
  const Instruction& in = access.in;
  const Updater updated(in, *machine.space.routines);
  const T* operands = machine.space.view<T>(machine.values[in.in[2]], access.varied, 2);
  const T* expected = in.arity > 3 ? machine.space.view<T>(machine.values[in.in[3]], access.varied, 4) : operands;
  const uint8_t* taints = written_taints(machine, access.varied);
  T* results = machine.values[in.out].elements<T>();
  const Owner own = machine.owner | kByAtomic;
  Suspicion suspicion(access);
  access.for_each_run([&](const Run& run) {
    count(access, run);
    const Allocation& allocation = *run.tensor.allocation;
    Owner* owners = owners_of(access, run);
    const bool tracked = taints != nullptr || (allocation.shadow != nullptr && allocation.shadow->is_active());
    for (size_t i = 0; i < run.count; ++i) {
      const Run lane{run.tensor, run.pointer + i * sizeof(T), run.lane + i, 1};
      T& old = results[lane.lane];
      std::memcpy(&old, host_address(lane.pointer), sizeof(T));
      const auto value = static_cast<T>(updated(old, operands[lane.lane], expected[lane.lane]));
      if (tracked) track_atomic(access, lane, taints == nullptr ? 0 : taints[lane.lane], value != old, suspicion);
      if (value == old) continue;
      std::memcpy(host_address(lane.pointer), &value, sizeof(T));
      ++machine.worker.changes;
      if (owners == nullptr) continue;
      Owner& owner = owners[(i * sizeof(T)) >> allocation.shift];
      const bool foreign = is_foreign(owner, machine.owner);
      if (foreign && (owner & kByAtomic) == 0 && !machine.synchronised) {
        throw race_fault(machine.site(in), access.race(Conflict::store_and_atomic, run.tensor, lane.pointer, owner));
      }
      if (owner != machine.owner) owner = foreign ? kSeveral | kByAtomic : own;  // its own plain store stays on record
    }
  });
  suspicion.apply();
}

}  // namespace

void store(Machine& machine, const Instruction& in) {
  const Value& mask = machine.values[in.in[1]];
  Value& value = machine.values[in.in[2]];
  if (mask.is_zero()) return;
  uint32_t varied = machine.values[in.in[0]].varying | mask.varying | value.varying;
  if (machine.taints != nullptr) varied |= machine.spare_taints[0].varying;
  Access access(machine, in, varied, value.width);
  const std::byte* elements = machine.space.view(value, varied, 2);
  const uint8_t* taints = written_taints(machine, varied);
  access.for_each_run([&](const Run& run) {
    const std::byte* from = elements + run.lane * access.width;
    std::byte* to = host_address(run.pointer);
    count(access, run);
    Shadow* shadow = run.tensor.allocation->shadow;
    if (shadow != nullptr && shadow->is_active()) shadow->mark_clean(to, run.count * access.width);
    for (size_t i = 0; taints != nullptr && i < run.count; ++i) {
      const size_t at = i * access.width;
      if (taints[run.lane + i] == 0) continue;
      write_tainted(access, run.tensor, to + at, taints[run.lane + i],
                    std::memcmp(to + at, from + at, access.width) != 0);
    }
    write(access, run, from);
  });
}

void atomic(Machine& machine, const Instruction& in) {
  Value& out = machine.values[in.out];
  machine.synchronised |= in.flag;
  if (machine.values[in.in[1]].is_zero()) return out.set_uniform(0);
  Access access(machine, in, all_bits(in.bits), out.width);
  out.set_dense(access.varied);
  if (access.mask != nullptr) std::memset(out.data, 0, size_t{out.width} << in.bits);
  switch (out.width) {
    case 1:
      return update<uint8_t>(access);
    case 2:
      return update<uint16_t>(access);
    case 4:
      return update<uint32_t>(access);
    default:
      return update<uint64_t>(access);
  }
}

}  // namespace kettlecorn::executor
