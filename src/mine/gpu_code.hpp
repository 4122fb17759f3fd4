// Code that was written for a GPU alone, and the changes with which it computes the same on any machine.
#pragma once

#include <string_view>
#include <vector>

#include "mine/repository.hpp"
#include "syntax/edits.hpp"

namespace kettlecorn::mine {

// Makes whatever in `statement` asks for a GPU take the CPU where there is none. `keeps_cuda_calls` is for a slice that
// defines a method `cuda`, which `.to()` would not call. The new text needs `import torch`.
void make_gpu_optional(const Repository& repository, const Unit& unit, const Node& statement, bool keeps_cuda_calls,
                       syntax::Edits& edits);

// Statements that need a CUDA extension which is built on import, where their author wrote others to run without it.
struct ExtensionBranch {
  const Node* choice;                // an `if` on a tensor's device, or a `try` round imports
  std::vector<const Node*> omitted;  // the block that needs the extension
  std::vector<const Node*> kept;
};

std::vector<ExtensionBranch> extension_branches(const Repository& repository, const Unit& unit, const Node& statement);
// Makes the kept statements run on every device.
void take_pytorch_branch(const syntax::Tree& tree, const ExtensionBranch& branch, syntax::Edits& edits);

}  // namespace kettlecorn::mine
