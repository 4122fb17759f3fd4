#include <algorithm>

#include "executor/run/vectors.hpp"

namespace kettlecorn::executor {
namespace {

using Stretch = std::pair<uint64_t, uint64_t>;  // of addresses, without the last

// Triton lays a tile out along whichever axis is contiguous, so the order of its lanes does not matter.
double wasted_bytes(std::vector<Stretch>& stretches) {
  constexpr uint64_t kSector = 32;
  std::ranges::sort(stretches);
  uint64_t used = 0, fetched = 0, used_until = 0, fetched_until = 0;
  for (const auto& [begin, end] : stretches) {
    if (end <= used_until) continue;
    used += end - std::max(begin, used_until);
    used_until = end;
    const uint64_t sectors_end = (end + kSector - 1) / kSector * kSector;
    fetched += sectors_end - std::max(begin / kSector * kSector, fetched_until);
    fetched_until = sectors_end;
  }
  return static_cast<double>(fetched - used);
}

}  // namespace

void probe(Machine& machine, const Instruction& in) {
  const Value& mask = machine.values[in.in[1]];
  if (mask.is_zero()) return;
  Access access(machine, in, machine.values[in.in[0]].varying | mask.varying, width_of(in.element));
  if (machine.has_guessed) {
    // After a guessed branch the kernel may never run this access, so only an offset that has overflowed counts.
    const AddressRange range =
        machine.space.routines->address_range(access.addresses(), access.mask, lane_count(access.varied));
    const Tensor* tensor = machine.worker.memory.origin_of(range.low);
    if (tensor == nullptr || access.element_of(*tensor, range.low) > kWrappedOffset) return;
  }
  const uint64_t copies = (uint64_t{1} << in.bits) / lane_count(access.varied);
  double& bytes =
      machine.worker.tallies[static_cast<size_t>(access.kind() == Op::load ? Tally::loaded : Tally::stored)];
  const bool counts_waste = !machine.worker.wasted.empty();
  std::vector<Stretch> stretches;
  access.for_each_run([&](const Run& run) {
    bytes += static_cast<double>(run.count * access.width);
    if (counts_waste) stretches.emplace_back(run.pointer, run.pointer + run.count * access.width);
    const uint64_t sum = run.count * run.pointer + run.count * (run.count - 1) / 2 * access.width;
    machine.worker.address_sums[in.line] += copies * sum;
  });
  if (counts_waste) machine.worker.wasted[in.line] += wasted_bytes(stretches);
  check_vectors(access, nullptr);
}

}  // namespace kettlecorn::executor
