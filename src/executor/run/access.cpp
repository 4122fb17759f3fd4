#include "executor/run/access.hpp"

#include <algorithm>

namespace kettlecorn::executor {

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
  BoundsReport report{.op = in.op};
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
                            [&](uint8_t lane) { return lane != 0 && !machine.causes[lane - 1].race; });
  }
  throw bounds_fault(machine.site(in), report);
}

// An instruction keeps the first cause of each kind that it meets. Returns 0 if it has none yet.
uint8_t Suspicion::known_cause(bool race) {
  Machine& machine = access_.machine;
  machine.begin_tainting();
  const std::vector<Cause>& causes = machine.causes;
  for (size_t i = causes.size(); i-- > 0;) {
    const bool full = causes.size() >= 254;  // leaves room for one of each kind
    if ((full || causes[i].reader == &access_.in) && causes[i].race.has_value() == race) {
      return static_cast<uint8_t>(i + 1);
    }
  }
  return 0;
}

uint8_t Suspicion::mark(size_t lane, uint8_t taint) {
  Value& found = access_.machine.spare_taints[1];
  if (!std::exchange(any_, true)) {
    found.set_dense(access_.varied);
    std::memset(found.data, 0, lane_count(access_.varied));
  }
  return found.elements<uint8_t>()[lane] = taint;
}

uint8_t Suspicion::read_garbage(const Tensor& tensor, uint64_t pointer, size_t lane, Shadow::State state) {
  Machine& machine = access_.machine;
  if (const uint8_t taint = known_cause(false)) return mark(lane, taint);
  machine.causes.push_back({&access_.in, std::nullopt,
                            state == Shadow::State::derived
                                ? tensor.allocation->shadow->source()
                                : GarbageSource{machine.site(access_.in), machine.tensor_name(tensor),
                                                access_.element_of(tensor, pointer)}});
  return mark(lane, static_cast<uint8_t>(machine.causes.size()));
}

uint8_t Suspicion::read_racing_store(const Tensor& tensor, uint64_t pointer, size_t lane, Owner other) {
  Machine& machine = access_.machine;
  if (const uint8_t taint = known_cause(true)) return mark(lane, taint);
  machine.causes.push_back({&access_.in, access_.race(Conflict::read_of_store, tensor, pointer, other), {}});
  return mark(lane, static_cast<uint8_t>(machine.causes.size()));
}

void Suspicion::apply() {
  Machine& machine = access_.machine;
  if (any_) merge_taint(machine, machine.taints[access_.in.out], machine.spare_taints[1]);
}

}  // namespace kettlecorn::executor
