// From what was counted of a call's launches to what limits each kernel.
#pragma once

#include <vector>

#include "judge/counts.hpp"
#include "judge/kernel_profile.hpp"

namespace kettlecorn {

// `products` are the operations of the reference's products, and `bits` those of its narrowest float.
std::vector<KernelProfile> find_bottlenecks(const CountedCall& call, double products, int bits);

}  // namespace kettlecorn
