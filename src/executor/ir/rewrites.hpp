#pragma once

#include "executor/ir/module.hpp"

// Changes to a kernel that serve the check of its addresses.
namespace kettlecorn::executor {

// Computes each offset or pointer that a loop advances by a fixed step from the number of the round, so that no round
// needs the one before it.
void close_advances(Module& module);

// Gives every 32-bit integer 64 bits. Returns false if the kernel mixes bits as a hash does, and so may mean them to
// overflow. One that keeps such integers in memory no longer decodes.
bool widen_integers(Module& module);

}  // namespace kettlecorn::executor
