#pragma once

#include <span>

#include "util/hash.hpp"

namespace kettlecorn {

// hash64 of the bytes of some integers.
template <class Integer>
uint64_t hash_values(std::span<const Integer> values, uint64_t seed = 0) {
  return hash64({reinterpret_cast<const char*>(values.data()), values.size_bytes()}, seed);
}

}  // namespace kettlecorn
