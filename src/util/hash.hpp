#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace kettlecorn {

// Quick, and the same in every release; not for input that may be made to collide.
uint64_t hash64(std::string_view text, uint64_t seed = 0);

// 32 hexadecimal digits for a sequence of parts. The boundaries count: {"ab", "c"} differs from {"a", "bc"}.
std::string hash_hex(std::initializer_list<std::string_view> parts);

// 64 bits from the operating system.
uint64_t random_seed();

}  // namespace kettlecorn
