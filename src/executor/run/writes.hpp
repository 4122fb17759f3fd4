#pragma once

#include <algorithm>

#include "executor/run/access.hpp"

// The bookkeeping that stores and atomics share.
namespace kettlecorn::executor {

// Notes `count` elements written somewhere from `low` to `high`.
inline void count_write(const Access& access, const Tensor& tensor, AddressRange range, size_t count) {
  AccessStats& stats = access.machine.worker.access_stats[tensor.index];
  stats.bytes += count * access.width;
  stats.low = std::min(stats.low, range.low);
  stats.high = std::max(stats.high, range.high + access.width);
  stats.last_program = access.machine.number;
  stats.last_line = access.in.line;
}

inline void count_write(const Access& access, const Run& run) {
  count_write(access, run.tensor, {run.pointer, run.pointer + (run.count - 1) * access.width}, run.count);
}

// Null where races are not looked for: in a launch of one program, and in writes to parts of an element.
inline Owner* owners_for(const Access& access, const Tensor& tensor) {
  Memory& memory = access.machine.worker.memory;
  if (!memory.tracks_owners() || access.width >> tensor.allocation->shift == 0) return nullptr;
  return memory.owners_of(*tensor.allocation);
}

// The taints of the lanes that are written, in scratch buffer 3, or null if all are clean.
inline const uint8_t* written_taints(const Access& access) {
  Machine& machine = access.machine;
  if (machine.taints == nullptr || machine.spare_taints[0].is_zero()) return nullptr;
  return machine.space.view<uint8_t>(machine.spare_taints[0], access.varied, 3);
}

// Before a tainted lane is written: marks the memory as garbage, or throws the taint's fault.
inline void write_tainted(const Access& access, const Run& lane, uint8_t taint, bool changes) {
  const Machine& machine = access.machine;
  const Cause& cause = machine.causes[taint - 1];
  if (!cause.fault) {
    Shadow* shadow = lane.tensor.allocation->shadow;
    if (shadow != nullptr) shadow->mark_derived(host_address(lane.pointer), access.width, cause.source);
    return;
  }
  const bool may_hold_lock = cause.kind == TaintKind::other_program && machine.synchronised;
  if (changes && !may_hold_lock && cause.safe_warp != access.warp_of(lane.lane)) throw Fault(*cause.fault);
}

// The same for each tainted lane of a run. `from` holds its elements, or is null if any may change the memory.
inline void write_tainted(const Access& access, const Run& run, const uint8_t* taints, const std::byte* from) {
  for (size_t i = 0, at = 0; taints != nullptr && i < run.count; ++i, at += access.width) {
    if (taints[run.lane + i] == 0) continue;
    const bool changes = from == nullptr || !same_element(host_address(run.pointer) + at, from + at, access.width);
    write_tainted(access, {run.tensor, run.pointer + at, run.lane + i, 1}, taints[run.lane + i], changes);
  }
}

// In a replay nothing is written, and only the taints count. The values come from overwritten memory, so are ignored.
inline void replay_write(Access& access) {
  const uint8_t* taints = written_taints(access);
  if (taints != nullptr) access.for_each_run([&](const Run& run) { write_tainted(access, run, taints, nullptr); });
}

inline void log_write(Access& access) {
  const Worker& worker = access.machine.worker;
  if (!worker.options.records_stores) return;
  access.for_each_run([&](const Run& run) {
    Shadow* shadow = run.tensor.allocation->shadow;
    if (shadow == nullptr) return;
    shadow->log_store(host_address(run.pointer), run.count * access.width, worker.program.name,
                      worker.program.lines[access.in.line]);
  });
}

// For scattered lanes that all fall in one tensor: checks and counts them at once, and returns that tensor.
inline const Tensor* accept_scatter(Access& access) {
  if (access.has_rows()) return nullptr;
  const size_t lanes = lane_count(access.varied);
  const AddressRange range = access.machine.space.routines->address_range(access.addresses(), access.mask, lanes);
  const Tensor* tensor = access.machine.worker.memory.holding(range.low, range.high, access.width);
  if (tensor == nullptr || size_t{1} << tensor->allocation->shift != access.width) return nullptr;
  uint32_t active = access.mask == nullptr ? lanes : 0;
  for (size_t lane = 0; access.mask != nullptr && lane < lanes; ++lane) active += access.mask[lane];
  count_write(access, *tensor, range, active);
  return tensor;
}

}  // namespace kettlecorn::executor
