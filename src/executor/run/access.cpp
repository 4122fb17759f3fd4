#include "executor/run/access.hpp"

#include <algorithm>

namespace kettlecorn::executor {

int Access::warp_of(size_t lane) const {
  int warp = 0;
  int place = 0;
  for (const uint8_t bit : layout().warp_bits) {
    if ((varied >> bit & 1) != 0) warp |= static_cast<int>(lane >> std::popcount(varied & all_bits(bit)) & 1) << place;
    ++place;
  }
  return warp;
}

int64_t Access::element_of(const Tensor& tensor, uint64_t pointer) const {
  return static_cast<int64_t>(pointer - tensor.first) >> std::countr_zero(width);
}

RaceReport Access::race(Conflict conflict, const Tensor& tensor, uint64_t pointer, Owner other) const {
  RaceReport report{conflict, machine.tensor_name(tensor), element_of(tensor, pointer), std::nullopt};
  const ProgramId& grid = machine.worker.options.grid;
  const bool numbers_are_unique = 1.0 * grid[0] * grid[1] * grid[2] <= kOwnerCount;
  if (numbers_are_unique && (other & kSeveral) != kSeveral) report.other = program_id(grid, (other & kSeveral) - 1);
  return report;
}

// `pointer` starts a run of which some lane is outside.
void Access::out_of_bounds(uint64_t pointer) const {
  const Memory& memory = machine.worker.memory;
  while (memory.holding(pointer, pointer, width) != nullptr) pointer += width;
  BoundsReport report{.op = kind()};
  if (const Tensor* tensor = memory.origin_of(pointer)) {
    report.tensor = machine.tensor_name(*tensor);
    report.element = element_of(*tensor, pointer);
    report.first = element_of(*tensor, tensor->begin);
    report.end = element_of(*tensor, tensor->end);
  }
  if (machine.taints != nullptr) {
    const Value& taint = machine.taints[in.in[0]];
    report.from_garbage =
        std::ranges::any_of(std::span(taint.elements<uint8_t>(), lane_count(taint.varying)),
                            [&](uint8_t lane) { return lane != 0 && !machine.causes[lane - 1].fault; });
  }
  throw bounds_fault(machine.site(in), report);
}

// An instruction keeps the first cause of each kind that it meets. Returns 0 if it has none yet.
uint8_t LaneTaints::known_cause(TaintKind kind, int safe_warp) {
  Machine& machine = access_.machine;
  machine.begin_tainting();
  const std::vector<Cause>& causes = machine.causes;
  for (size_t i = causes.size(); i-- > 0;) {
    const bool full = causes.size() >= 251;  // leaves room for one of each kind
    if (causes[i].kind == kind && (full || (causes[i].reader == &access_.in && causes[i].safe_warp == safe_warp))) {
      return static_cast<uint8_t>(i + 1);
    }
  }
  return 0;
}

uint8_t LaneTaints::mark(size_t lane, uint8_t taint) {
  Value& found = access_.machine.spare_taints[1];
  if (!std::exchange(any_, true)) {
    found.set_dense(access_.varied);
    std::memset(found.data, 0, lane_count(access_.varied));
  }
  return found.elements<uint8_t>()[lane] = taint;
}

uint8_t LaneTaints::mark_new(size_t lane, Cause cause) {
  std::vector<Cause>& causes = access_.machine.causes;
  causes.push_back(std::move(cause));
  return mark(lane, static_cast<uint8_t>(causes.size()));
}

uint8_t LaneTaints::read_garbage(const Tensor& tensor, uint64_t pointer, size_t lane, Shadow::State state) {
  const Machine& machine = access_.machine;
  if (const uint8_t taint = known_cause(TaintKind::garbage, kNoWarp)) return mark(lane, taint);
  return mark_new(lane, {.reader = &access_.in,
                         .source = state == Shadow::State::derived
                                       ? tensor.allocation->shadow->source()
                                       : GarbageSource{machine.site(access_.in), machine.tensor_name(tensor),
                                                       access_.element_of(tensor, pointer)}});
}

void LaneTaints::apply() {
  Machine& machine = access_.machine;
  if (any_) merge_taint(machine, machine.taints[access_.in.out], machine.spare_taints[1]);
}

}  // namespace kettlecorn::executor
