#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn::executor {

// One instruction of inline assembly, such as `@p add.rn.f32 $0, a, 0f3F800000`.
struct PtxStatement {
  std::string guard;  // a predicate, perhaps after a `!`; empty if it always runs
  std::string opcode;
  std::vector<std::string> modifiers;              // its types among them
  std::vector<std::vector<std::string>> operands;  // one name or literal each, or the parts of a `{a, b}`
};

// Leaves out comments, scopes and declarations. What is not PTX gives statements that mean nothing.
std::vector<PtxStatement> parse_ptx(std::string_view text);

}  // namespace kettlecorn::executor
