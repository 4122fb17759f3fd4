#include "executor/run/vectors.hpp"
#include "executor/run/writes.hpp"

// A thread claims elements after it has written them, so whoever sees the claim also sees the value to compare with.
namespace kettlecorn::executor {
namespace {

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

void write_run(const Access& access, const Run& run, const std::byte* from, const uint8_t* taints) {
  Machine& machine = access.machine;
  const Allocation& allocation = *run.tensor.allocation;
  const size_t bytes = run.count * access.width;
  std::byte* to = host_address(run.pointer);
  count_write(access, run);
  if (allocation.shadow != nullptr) allocation.shadow->mark_clean(to, bytes);
  write_tainted(access, run, taints, from);
  if (machine.worker.program.has_open_loop && std::memcmp(to, from, bytes) != 0) ++machine.worker.changes;

  Owner* owners = owners_for(access, run.tensor);
  const size_t granules = owners == nullptr ? 0 : bytes >> allocation.shift;
  if (owners != nullptr) owners += allocation.granule(run.pointer);
  if (any_foreign(owners, granules, machine.owner)) return write_contested(access, run, from, owners);
  std::memcpy(to, from, bytes);
  std::atomic_thread_fence(std::memory_order_release);
  std::fill_n(owners, granules, machine.owner);
}

// The same for clean lanes that go one by one to the elements of a tensor.
template <class T>
void scatter(Access& access, const Tensor& tensor, const T* elements) {
  const uint64_t* pointers = access.addresses();
  const uint8_t* mask = access.mask;
  const uint64_t base = (tensor.begin & ~kAddressMask) + tensor.allocation->base;
  Owner* owners = owners_for(access, tensor);
  const Owner own = access.machine.owner;
  Shadow* shadow = tensor.allocation->shadow;
  Shadow::State* states = shadow == nullptr ? nullptr : shadow->element_states(sizeof(T));
  const bool by_range = shadow != nullptr && shadow->is_active() && states == nullptr;
  uint64_t changed = 0;
  for (size_t lane = 0, count = lane_count(access.varied); lane < count; ++lane) {
    if (mask != nullptr && mask[lane] == 0) continue;
    std::byte* to = host_address(pointers[lane]);
    const size_t index = (pointers[lane] - base) / sizeof(T);
    if (states != nullptr) states[index] = Shadow::State::clean;
    if (by_range) shadow->mark_clean(to, sizeof(T));
    changed |= std::memcmp(to, elements + lane, sizeof(T)) != 0 ? 1 : 0;
    if (owners != nullptr && is_foreign(owners[index], own)) [[unlikely]] {
      write_contested(access, {tensor, pointers[lane], lane, 1}, reinterpret_cast<const std::byte*>(elements + lane),
                      owners + index);
      continue;
    }
    std::memcpy(to, elements + lane, sizeof(T));
    std::atomic_thread_fence(std::memory_order_release);
    if (owners != nullptr) owners[index] = own;
  }
  access.machine.worker.changes += changed;
}

}  // namespace

void store(Machine& machine, const Instruction& in) {
  const Value& mask = machine.values[in.in[1]];
  Value& value = machine.values[in.in[2]];
  if (mask.is_zero()) return;
  uint32_t varied = machine.values[in.in[0]].varying | mask.varying | value.varying;
  if (machine.taints != nullptr) varied |= machine.spare_taints[0].varying;
  Access access(machine, in, varied, value.width);
  const std::byte* elements = machine.space.view(value, access.varied, 2);
  if (machine.worker.replays) return replay_write(access);
  check_vectors(access, nullptr);
  log_write(access);
  if (machine.worker.memory.any_in_place()) {
    access.for_each_run([&](const Run& run) {
      if (run.tensor.allocation->is_in_place()) note_store(access, run, elements + run.lane * access.width);
    });
  }
  const uint8_t* taints = written_taints(access);
  if (const Tensor* tensor = taints == nullptr ? accept_scatter(access) : nullptr) {
    return with_element_type(access.width,
                             [&]<class T>(T) { scatter(access, *tensor, reinterpret_cast<const T*>(elements)); });
  }
  access.for_each_run([&](const Run& run) { write_run(access, run, elements + run.lane * access.width, taints); });
}

}  // namespace kettlecorn::executor
