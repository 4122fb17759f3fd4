// A task's weights come from its seed, so it neither downloads any nor reads them from a file.
#pragma once

#include "mine/repository.hpp"
#include "syntax/edits.hpp"

namespace kettlecorn::mine {

// `pretrained=True` and torchvision's `weights=...` become False and None.
void ask_for_no_weights(const Repository& repository, const Unit& unit, const Node& call, syntax::Edits& edits);
// Leaves out the function's `net.load_state_dict(torch.load(path))`, also through a variable that nothing else reads.
void skip_loading_weights(const Repository& repository, const Unit& unit, const Node& function, syntax::Edits& edits);
// Gives `nn.Parameter(torch.empty(...))` random values, for a class that leaves its initialisation to the caller.
void initialise_parameter(const Repository& repository, const Unit& unit, const Node& node, syntax::Edits& edits);

}  // namespace kettlecorn::mine
