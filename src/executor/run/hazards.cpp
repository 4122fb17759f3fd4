#include "executor/run/hazards.hpp"

#include <algorithm>

#include "executor/run/access.hpp"

namespace kettlecorn::executor {
namespace {

constexpr size_t kMostOverwrites = size_t{1} << 14;

void note_overwrite(const Access& access, uint64_t pointer, uint32_t reader) {
  Worker& worker = access.machine.worker;
  if (worker.overwrites.size() >= kMostOverwrites) return;
  worker.overwrites.try_emplace(pointer & kAddressMask,
                                Overwrite{access.machine.number, worker.program.lines[access.in.line].line, reader});
}

// Null where the readers of elements are not kept.
Owner* readers_of(const Access& access, const Tensor& tensor, uint64_t pointer) {
  const Allocation& allocation = *tensor.allocation;
  if (allocation.readers == nullptr || access.machine.synchronised || access.width >> allocation.shift == 0) {
    return nullptr;
  }
  return allocation.readers + allocation.granule(pointer);
}

size_t granules_in(const Access& access, const Run& run) {
  return (run.count * access.width) >> run.tensor.allocation->shift;
}

// Calls visit(entry, own, i) for lane i of the run.
template <class Visit>
void for_each_entry(const Access& access, const Run& run, const Visit& visit) {
  WarpLog& log = access.machine.warp_log;
  if (!access.machine.follows_warps || access.in.layout == 0) return;
  // Lanes of several warps that share one address are not told apart.
  uint32_t warp_mask = 0;
  for (const uint8_t bit : access.layout().warp_bits) warp_mask |= 1U << bit;
  if ((access.varied & warp_mask) != warp_mask) return;
  const size_t stretch = lane_count(access.varied & ~warp_mask & (warp_mask - 1));  // of lanes in one warp
  log.reserve();
  const int shift = std::countr_zero(access.width);
  WarpLog::WarpAccess own{access.in.layout, 0};
  for (size_t i = 0; i < run.count; ++i) {
    const size_t lane = run.lane + i;
    if (i == 0 || (lane & (stretch - 1)) == 0) own.warp = access.warp_of(lane);
    visit(log.at(run.pointer + i * access.width, shift), own, i);
  }
}

}  // namespace

WarpLog& WarpLog::of_this_thread() {
  thread_local WarpLog log;
  return log;
}

void note_read(Access& access, const Run& run, LaneTaints& lane_taints) {
  Machine& machine = access.machine;
  if (Owner* readers = readers_of(access, run.tensor, run.pointer)) {
    AddressRange& range = machine.worker.access_stats[run.tensor.index].read;
    range = {std::min(range.low, run.pointer), std::max(range.high, run.pointer + run.count * access.width)};
    const Owner own = machine.owner;
    for (Owner& reader : std::span(readers, granules_in(access, run))) {
      reader = reader == kNobody || reader == own ? own : kSeveral;
    }
  }
  // Every warp loads a single element for itself, so it is stale in all but the one that stored it.
  const bool by_every_warp = access.in.bits == 0;
  for_each_entry(access, run, [&](WarpLog::Entry& entry, WarpLog::WarpAccess own, size_t i) {
    const WarpLog::WarpAccess writer = entry.writer;
    if (writer.layout != 0 && !entry.several_writers && (by_every_warp || writer.warp != own.warp)) {
      const auto fault = [&] {
        RaceReport report = access.race(Conflict::read_across_warps, run.tensor, run.pointer + i * access.width);
        report.line = machine.worker.program.layouts[writer.layout].line;
        return race_fault(machine.site(access.in), report);
      };
      lane_taints.add(run.lane + i, TaintKind::other_warp, fault, by_every_warp ? writer.warp : kNoWarp);
    }
    entry.readers[entry.readers[0].layout == 0 || entry.readers[0].warp == own.warp ? 0 : 1] = own;
  });
}

void note_store(Access& access, const Run& run, const std::byte* from) {
  const Machine& machine = access.machine;
  const size_t width = access.width;
  const auto changes = [&](size_t i) {
    return !same_element(host_address(run.pointer) + i * width, from + i * width, width);
  };
  const Owner* readers = readers_of(access, run.tensor, run.pointer);
  if (readers != nullptr && any_foreign(readers, granules_in(access, run), machine.owner)) {
    for (size_t i = 0; i < run.count; ++i) {
      if (changes(i)) note_update(access, run.tensor, run.pointer + i * width);
    }
  }
  // A value that moves to another layout passes a barrier on the way.
  const int family = access.layout().family;
  for_each_entry(access, run, [&](WarpLog::Entry& entry, WarpLog::WarpAccess own, size_t i) {
    entry.several_writers |= entry.writer.layout != 0 && entry.writer.warp != own.warp;
    if (!changes(i)) return;
    entry.writer = own;
    for (const WarpLog::WarpAccess reader : entry.readers) {
      if (reader.layout == 0 || reader.warp == own.warp || family < 0) continue;
      if (machine.worker.program.layouts[reader.layout].family != family) continue;
      note_overwrite(access, run.pointer + i * width, reader.layout);
    }
  });
}

void note_update(const Access& access, const Tensor& tensor, uint64_t pointer) {
  const Owner* reader = readers_of(access, tensor, pointer);
  if (reader != nullptr && is_foreign(*reader, access.machine.owner)) note_overwrite(access, pointer, 0);
}

void taint_overwritten(Access& access, const Run& run, LaneTaints& lane_taints) {
  const Machine& machine = access.machine;
  const Overwrites& overwrites = machine.worker.overwrites;
  for (size_t i = 0; i < run.count; ++i) {
    const uint64_t pointer = run.pointer + i * access.width;
    const auto found = overwrites.find(pointer & kAddressMask);
    if (found == overwrites.end()) continue;
    const Overwrite& overwrite = found->second;
    const bool own = overwrite.program == machine.number;
    if (own ? overwrite.reader == 0 || overwrite.reader != access.in.layout : overwrite.reader != 0) continue;
    lane_taints.add(run.lane + i, own ? TaintKind::other_warp : TaintKind::other_program, [&] {
      RaceReport report =
          access.race(own ? Conflict::store_across_warps : Conflict::read_of_store, run.tensor, pointer);
      report.other = program_id(machine.worker.options.grid, overwrite.program);
      report.line = overwrite.line;
      return race_fault(machine.site(access.in), report);
    });
  }
}

}  // namespace kettlecorn::executor
