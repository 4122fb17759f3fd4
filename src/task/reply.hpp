#pragma once

#include <string>
#include <string_view>

namespace kettlecorn {

// The candidate in a language model's reply, or an empty string if it holds no code.
//
// Reasoning (`<think>...</think>`) is not an answer. Of several fenced blocks, the last one that defines the
// candidate's class wins, joined with the other blocks that define names it uses. A reply that is plain code comes back
// unchanged, less any prose before and after it.
std::string extract_code(std::string_view reply);

}  // namespace kettlecorn
