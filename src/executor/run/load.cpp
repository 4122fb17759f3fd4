#include "executor/run/affine.hpp"
#include "executor/run/vectors.hpp"

namespace kettlecorn::executor {
namespace {

void inspect_garbage(Access& access, const Run& run, LaneTaints& lane_taints) {
  const Shadow* shadow = run.tensor.allocation->shadow;
  if (shadow == nullptr || !shadow->may_hold_garbage(host_address(run.pointer), run.count * access.width)) return;
  for (size_t i = 0; i < run.count; ++i) {
    const uint64_t pointer = run.pointer + i * access.width;
    const Shadow::State state = shadow->state_of(host_address(pointer), access.width);
    if (state != Shadow::State::clean) lane_taints.read_garbage(run.tensor, pointer, run.lane + i, state);
  }
}

void inspect_owners(Access& access, const Run& run, LaneTaints& lane_taints) {
  const Machine& machine = access.machine;
  const Allocation& allocation = *run.tensor.allocation;
  const Owner* owners = allocation.owners.load(std::memory_order_acquire);
  if (owners == nullptr || machine.synchronised || access.width >> allocation.shift == 0) return;
  const size_t granules = (run.count * access.width) >> allocation.shift;
  if (!any_foreign(owners + allocation.granule(run.pointer), granules, machine.owner)) return;
  // Two threads that store one value at once may each overwrite the other's claim, and then read their own store.
  if (machine.worker.is_multithreaded && machine.worker.access_stats[run.tensor.index].last_program == machine.number)
    return;
  for (size_t i = 0; i < run.count; ++i) {
    const uint64_t pointer = run.pointer + i * access.width;
    const Owner other = owners[allocation.granule(pointer)];
    if (is_foreign(other, machine.owner) && other != kSeveral) {
      lane_taints.add(run.lane + i, TaintKind::other_program, [&] {
        return race_fault(machine.site(access.in), access.race(Conflict::read_of_store, run.tensor, pointer, other));
      });
    }
  }
}

void inspect_earlier_launch(Access& access, const Run& run, LaneTaints& lane_taints) {
  if (!run.tensor.allocation->unfinished || access.machine.has_waited) return;
  for (size_t i = 0; i < run.count; ++i) {
    lane_taints.add(run.lane + i, TaintKind::other_program, [&] {
      return race_fault(access.machine.site(access.in), access.race(Conflict::early_read, run.tensor, run.pointer));
    });
  }
}

void inspect(Access& access, const Run& run, LaneTaints& lane_taints) {
  const bool in_place = run.tensor.allocation->is_in_place();
  if (access.machine.worker.replays) {
    if (in_place) taint_overwritten(access, run, lane_taints);
    return;
  }
  if (in_place) note_read(access, run, lane_taints);
  inspect_earlier_launch(access, run, lane_taints);
  inspect_owners(access, run, lane_taints);
  inspect_garbage(access, run, lane_taints);
}

// Returns whether any tensor that it read needs checks for garbage or races.
bool read(Access& access, Value& out, Value& other) {
  Machine& machine = access.machine;
  const Workspace& space = machine.space;
  const Memory& memory = machine.worker.memory;
  const Value& pointer = machine.values[access.in.in[0]];
  const size_t count = lane_count(access.varied);

  // If even the masked lanes are inside the tensor, it is quickest to read them all.
  const std::optional<Span> span = span_of(pointer);
  if (const Tensor* tensor = span ? memory.holding(span->low, span->high, out.width) : nullptr) {
    space.routines->copy_strided(out.data, host_address(first_lane(pointer)), access.steps.data(), access.bits,
                                 out.width);
    if (access.mask != nullptr) {
      space.routines->replace_inactive(out.data, access.mask, space.view(other, access.varied, 2), count, out.width);
    }
    return tensor->allocation->is_watched();
  }

  if (access.mask != nullptr) space.expand(other, access.varied, out.data);
  if (!access.has_rows()) {
    const AddressRange range = space.routines->address_range(access.addresses(), access.mask, count);
    if (range.low > range.high) return false;
    if (const Tensor* tensor = memory.holding(range.low, range.high, out.width)) {
      space.routines->gather(out.data, access.addresses(), access.mask, count, out.width);
      return tensor->allocation->is_watched();
    }
  }
  bool watched = false;
  access.for_each_run([&](const Run& run) {
    std::memcpy(out.data + run.lane * out.width, host_address(run.pointer), run.count * out.width);
    watched |= run.tensor.allocation->is_watched();
  });
  return watched;
}

bool try_scalar(Machine& machine, Value& out, const Value& pointer) {
  const uint64_t address = *pointer.elements<uint64_t>();
  const Tensor* tensor = machine.worker.memory.holding(address, address, out.width);
  if (tensor == nullptr || tensor->allocation->is_watched()) return false;
  out.set_dense(0);
  copy_element(out.data, host_address(address), out.width);
  return true;
}

}  // namespace

void load(Machine& machine, const Instruction& in) {
  Value& out = machine.values[in.out];
  const Value& pointer = machine.values[in.in[0]];
  const Value& mask = machine.values[in.in[1]];
  Value& other = machine.values[in.in[2]];
  machine.synchronised |= in.flag;
  if (mask.is_zero()) return copy(out, other);
  const uint32_t varied = pointer.varying | (mask.is_uniform() ? 0 : mask.varying | other.varying);
  if (varied == 0 && in.bits == 0 && try_scalar(machine, out, pointer)) return;

  Access access(machine, in, varied, out.width);
  out.set_dense(access.varied);
  const bool watched = read(access, out, other);
  LaneTaints lane_taints(access);
  if (!machine.worker.replays) check_vectors(access, &lane_taints);
  if (watched) access.for_each_run([&](const Run& run) { inspect(access, run, lane_taints); });
  lane_taints.apply();
}

}  // namespace kettlecorn::executor
