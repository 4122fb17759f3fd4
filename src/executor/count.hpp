// Counts what a launch would load, store and multiply, on tensors that need have no memory.
#pragma once

#include "executor/launch.hpp"

namespace kettlecorn::executor {

// Throws as `decode` does.
Program decode_for_counting(const Module& module, const Routines& routines, int warps);

// Masked lanes do not count, and a value that a tile repeats counts once. A large grid is estimated from a sample of
// its programs. Throws as `launch` does.
Tallies count_work(const Program& program, std::span<const Argument> arguments, const ProgramId& grid);

}  // namespace kettlecorn::executor
