#include "executor/run/vectors.hpp"

namespace kettlecorn::executor {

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
  access.for_each_run([&](const Run& run) {
    bytes += static_cast<double>(run.count * access.width);
    const uint64_t sum = run.count * run.pointer + run.count * (run.count - 1) / 2 * access.width;
    machine.worker.address_sums[in.line] += copies * sum;
  });
  check_vectors(access, nullptr);
}

}  // namespace kettlecorn::executor
