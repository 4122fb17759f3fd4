#pragma once

#include "executor/launch.hpp"

namespace kettlecorn::executor {

// An upper bound on what a launch stores: each program is taken to make every store, in every lane and every round.
class Capacity {
 public:
  // Throws as `decode` does.
  Capacity(const Module& module, const Routines& routines, int warps);

  // The most bytes that the launch can store through each argument, which may be infinity. Empty if it may also store
  // through a pointer that came from no argument. Throws InvalidKernel.
  std::vector<double> bytes(std::span<const Argument> arguments, const ProgramId& grid) const;

 private:
  Program program_;
  std::vector<bool> varies_;                // for each register: it is not the same throughout a launch
  std::vector<std::vector<bool>> derived_;  // for each parameter and register: it may hold a pointer into that tensor
};

}  // namespace kettlecorn::executor
