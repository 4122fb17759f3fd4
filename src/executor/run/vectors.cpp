#include "executor/run/vectors.hpp"

namespace kettlecorn::executor {
namespace {

bool is_plainly_sound(const Access& access, Axis vector) {
  const Value& pointer = access.machine.values[access.in.in[0]];
  if (!pointer.linear || (access.machine.values[access.in.in[1]].varying & vector.mask()) != 0) return false;
  auto starts = static_cast<uint64_t>(pointer.base);
  for (int b = 0; b < pointer.bits; ++b) {
    const bool inside = (vector.mask() >> b & 1) != 0;
    if (inside && pointer.steps[b] != static_cast<int64_t>(access.width << (b - vector.low))) return false;
    if (!inside) starts |= pointer.steps[b];
  }
  return starts % (access.width << vector.bits) == 0;
}

}  // namespace

void check_vectors(Access& access, LaneTaints* lane_taints) {
  const Layout& layout = access.layout();
  const Axis vector = layout.hinted_vector;
  if (vector.bits == 0 || is_plainly_sound(access, vector)) return;
  const uint64_t* pointers = access.addresses();
  const auto active = [&](size_t lane) { return access.mask == nullptr || access.mask[lane] != 0; };
  const auto fault = [&](HintViolation violation, uint64_t pointer) {
    VectorReport report{violation, access.kind(), size_t{1} << vector.bits, layout.hint_lines};
    if (const Tensor* tensor = access.machine.worker.memory.origin_of(pointer)) {
      report.tensor = access.machine.tensor_name(*tensor);
      report.element = access.element_of(*tensor, pointer);
    }
    return vector_fault(access.machine.site(access.in), report);
  };
  const int low = std::popcount(access.varied & all_bits(vector.low));
  for (size_t lane = 0; lane < lane_count(access.varied); ++lane) {
    const size_t place = (lane >> low) & all_bits(vector.bits);
    const size_t first = lane - (place << low);
    if (place == 0 && active(lane) && pointers[lane] % (access.width << vector.bits) != 0) {
      throw fault(HintViolation::misaligned, pointers[lane]);
    }
    const bool same_mask = active(lane) == active(first);
    if (same_mask && (!active(lane) || pointers[lane] == pointers[first] + place * access.width)) continue;
    const auto harm = [&] {
      return fault(same_mask ? HintViolation::scattered : HintViolation::mask_varies, pointers[first]);
    };
    if (access.kind() != Op::load) throw harm();
    if (lane_taints != nullptr) lane_taints->add(lane, TaintKind::hint, harm);
  }
}

}  // namespace kettlecorn::executor
