#pragma once

#include <optional>

#include "executor/launch.hpp"

// Checks where a launch would load and store, on tensors that need have no memory.
namespace kettlecorn::executor {

// A kernel, cut down to what leads to the addresses that do not depend on memory.
struct AddressPrograms {
  Program written;
  std::optional<Program> widened;  // with 64-bit integers throughout
};

// Throws as `decode` does.
AddressPrograms decode_addresses(Module module, const Routines& routines, int warps);

// Runs a few programs of the grid, the first and the last among them. Throws as `launch` does.
void check_addresses(const AddressPrograms& programs, std::span<const Argument> arguments, const ProgramId& grid);

}  // namespace kettlecorn::executor
