#pragma once

#include <span>

#include "executor/program.hpp"
#include "executor/shadow.hpp"

namespace kettlecorn::executor {

// One run-time argument. Python fills these as plain 64-bit words.
struct Argument {
  uint64_t value = 0;  // an address, an integer, or the bits of a float64
  // For a tensor; all zero otherwise:
  uint64_t begin = 0, end = 0;  // the addresses that the kernel may reach through it
  uint64_t allocation = 0, allocation_bytes = 0;
  uint64_t element_bytes = 0;
  Shadow* shadow = nullptr;  // of the allocation; garbage stored where there is none goes unnoticed
  uint64_t unfinished = 0;   // 1 if the launch before this one may be writing it, until the kernel waits for that
  uint64_t written = 0;      // set by the launch: how many bytes it stored
};

struct LaunchOptions {
  ProgramId grid{1, 1, 1};
  int32_t threads = 1;
  double patience_seconds = 20;     // of processor time, for a `while` that is not provably stuck
  bool (*should_stop)() = nullptr;  // asked now and then, on the calling thread
  bool records_stores = false;      // in the shadows
};

// Runs every program of the grid. Arguments beyond the kernel's parameters are further tensors that a pointer made
// from an integer may reach. Throws Fault, InvalidKernel or Interrupted.
void launch(const Program& program, std::span<Argument> arguments, const LaunchOptions& options);

// False for an empty grid. Throws InvalidKernel if the arguments or the grid do not fit.
bool is_launchable(const Program& program, std::span<const Argument> arguments, const ProgramId& grid);

}  // namespace kettlecorn::executor
