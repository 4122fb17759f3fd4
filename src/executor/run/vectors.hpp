#pragma once

#include "executor/run/access.hpp"

// Trusting a hint, a GPU moves several lanes with one instruction, which takes its address and its mask from
// the first of them. A hint that is untrue does harm only if that changes what is moved.
namespace kettlecorn::executor {

// Throws if such an instruction is misaligned, or if a store would write other elements than the kernel names. The
// lanes that a load would get wrong go to `lane_taints`, if there is one.
void check_vectors(Access& access, LaneTaints* lane_taints);

}  // namespace kettlecorn::executor
