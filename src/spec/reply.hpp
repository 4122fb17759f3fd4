#pragma once

#include <string>
#include <string_view>

namespace kettlecorn {

struct ReplyParts {
  std::string_view reasoning;  // without its marks
  std::string_view answer;     // empty if the reasoning never ended
};

// Separates a reply's inline reasoning, such as `<think>...</think>`, from what follows it.
ReplyParts split_reasoning(std::string_view reply);

// The candidate in a language model's reply, or an empty string if it holds no code.
//
// Reasoning (`<think>...</think>`) is not an answer. Of several fenced blocks, the last one that defines the
// candidate's class (or else `Model`, or else a function that uses a kernel) wins, joined with the other blocks that
// define names it uses. A block with a line of `...` is an outline, and loses to a complete one. A reply that is plain
// code comes back unchanged, less any prose before and after it.
std::string extract_code(std::string_view reply);

// Whether a fenced block has ended, so that code in it is whole even if the reply was cut off.
bool has_closed_block(std::string_view reply);

}  // namespace kettlecorn
