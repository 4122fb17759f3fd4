#include <cstdint>

#include "instrument/driver.hpp"
#include "util/hash.hpp"

KC_EXPORT uint64_t kc_digest(const char* data, uint64_t size) { return kettlecorn::hash64({data, size}); }
