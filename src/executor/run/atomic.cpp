#include "executor/lanes/dispatch.hpp"
#include "executor/run/writes.hpp"

// Kernels with atomics run on one thread, which also fixes the order of their float additions.
namespace kettlecorn::executor {
namespace {

constexpr Owner kShared = kSeveral | kByAtomic;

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
void track_atomic(Access& access, const Run& lane, uint8_t taint, bool changes, LaneTaints& lane_taints) {
  std::byte* to = host_address(lane.pointer);
  Shadow* shadow = lane.tensor.allocation->shadow;
  const Shadow::State state = shadow == nullptr ? Shadow::State::clean : shadow->state_of(to, access.width);
  if (shadow != nullptr) shadow->mark_clean(to, access.width);
  if (state != Shadow::State::clean) {
    const uint8_t held = lane_taints.read_garbage(lane.tensor, lane.pointer, lane.lane, state);
    if (static_cast<Atomic>(access.in.number) != Atomic::exchange) write_tainted(access, lane, held, changes);
  }
  if (taint != 0) write_tainted(access, lane, taint, changes);
}

// Most atomics are this one.
struct FloatAdder {
  uint32_t operator()(uint32_t old, uint32_t value, uint32_t /*expected*/) const {
    return std::bit_cast<uint32_t>(std::bit_cast<float>(old) + std::bit_cast<float>(value));
  }
};

// Records that an atomic changed an element.
void claim(const Access& access, const Tensor& tensor, uint64_t pointer, Owner& owner) {
  const Machine& machine = access.machine;
  const bool foreign = is_foreign(owner, machine.owner);
  if (foreign && (owner & kByAtomic) == 0 && !machine.synchronised) {
    throw race_fault(machine.site(access.in), access.race(Conflict::store_and_atomic, tensor, pointer, owner));
  }
  if (tensor.allocation->readers != nullptr) note_update(access, tensor, pointer);
  if (owner != machine.owner)
    owner = foreign ? kShared : machine.owner | kByAtomic;  // its own plain store stays on record
}

template <class T, class Update>
class Atomics {
 public:
  Atomics(Access& access, Update update)
      : access_(access),
        machine_(access.machine),
        update_(update),
        operands_(machine_.space.view<T>(machine_.values[access.in.in[2]], access.varied, 2)),
        expected_(access.in.arity > 3 ? machine_.space.view<T>(machine_.values[access.in.in[3]], access.varied, 4)
                                      : operands_),
        taints_(written_taints(access)),
        results_(machine_.values[access.in.out].template elements<T>()),
        lane_taints_(access) {}

  void run() {
    if (const Tensor* tensor = accept_scatter(access_)) {
      const uint64_t* pointers = access_.addresses();
      update_lanes(*tensor, 0, lane_count(access_.varied), access_.mask, [=](size_t lane) { return pointers[lane]; });
    } else {
      access_.for_each_run([&](const Run& run) {
        count_write(access_, run);
        if (try_shared_run(run)) return;
        update_lanes(run.tensor, run.lane, run.lane + run.count, nullptr,
                     [&](size_t lane) { return run.pointer + (lane - run.lane) * sizeof(T); });
      });
    }
    lane_taints_.apply();
  }

 private:
  bool is_tracked(const Tensor& tensor) const {
    return taints_ != nullptr || (tensor.allocation->shadow != nullptr && tensor.allocation->shadow->is_active());
  }

  // Elements that several programs have already updated need no further bookkeeping.
  bool try_shared_run(const Run& run) {
    const Owner* owners = owners_for(access_, run.tensor);
    if (owners == nullptr || is_tracked(run.tensor) || machine_.worker.program.has_open_loop) return false;
    Owner common = kShared;
    for (const Owner owner : std::span(owners + run.tensor.allocation->granule(run.pointer), run.count))
      common &= owner;
    if (common != kShared) return false;
    T* __restrict olds = results_ + run.lane;
    std::byte* __restrict memory = host_address(run.pointer);
    const T* operands = operands_ + run.lane;
    const T* expected = expected_ + run.lane;
    std::memcpy(olds, memory, run.count * sizeof(T));
    for (size_t i = 0, count = run.count; i < count; ++i) {
      const auto value = static_cast<T>(update_(olds[i], operands[i], expected[i]));
      std::memcpy(memory + i * sizeof(T), &value, sizeof(T));
    }
    return true;
  }

  template <class PointerOf>
  void update_lanes(const Tensor& tensor, size_t begin, size_t end, const uint8_t* mask, PointerOf pointer_of) {
    const uint64_t base = (tensor.begin & ~kAddressMask) + tensor.allocation->base;
    const int shift = tensor.allocation->shift;
    Owner* owners = owners_for(access_, tensor);
    const bool tracked = is_tracked(tensor);
    uint64_t changes = 0;
    for (size_t lane = begin; lane < end; ++lane) {
      if (mask != nullptr && mask[lane] == 0) continue;
      const uint64_t pointer = pointer_of(lane);
      T old;
      std::memcpy(&old, host_address(pointer), sizeof(T));
      const auto value = static_cast<T>(update_(old, operands_[lane], expected_[lane]));
      results_[lane] = old;
      if (tracked)
        track_atomic(access_, {tensor, pointer, lane, 1}, taints_ == nullptr ? 0 : taints_[lane], value != old,
                     lane_taints_);
      if (value == old) continue;
      std::memcpy(host_address(pointer), &value, sizeof(T));
      ++changes;
      const size_t granule = (pointer - base) >> shift;
      if (owners != nullptr && owners[granule] != kShared) claim(access_, tensor, pointer, owners[granule]);
    }
    machine_.worker.changes += changes;
  }

  Access& access_;
  Machine& machine_;
  const Update update_;
  const T* operands_;
  const T* expected_;
  const uint8_t* taints_;
  T* results_;
  LaneTaints lane_taints_;
};

}  // namespace

void atomic(Machine& machine, const Instruction& in) {
  Value& out = machine.values[in.out];
  machine.synchronised |= in.flag;
  if (machine.values[in.in[1]].is_zero()) return out.set_uniform(0);
  Access access(machine, in, all_bits(in.bits), out.width);
  if (machine.worker.replays) {
    replay_write(access);
    return out.set_uniform(0);
  }
  log_write(access);
  out.set_dense(access.varied);
  if (access.mask != nullptr) std::memset(out.data, 0, size_t{out.width} << in.bits);
  if (static_cast<Atomic>(in.number) == Atomic::float_add && in.element == Scalar::f32) {
    return Atomics<uint32_t, FloatAdder>(access, {}).run();
  }
  with_element_type(out.width, [&]<class T>(T) { Atomics<T, Updater>(access, {in, *machine.space.routines}).run(); });
}

}  // namespace kettlecorn::executor
