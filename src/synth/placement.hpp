#pragma once

#include <optional>

#include "synth/program.hpp"
#include "synth/sizes.hpp"

namespace kettlecorn::synth {

// Where an operator is to go.
struct Slot {
  size_t input = 0;
  std::optional<size_t> partner;    // it must take this as {y}
  std::optional<TensorShape> like;  // its result must have this shape, but for the features
  std::optional<Axis> out;          // the features that it gives, if it chooses any
  bool last = false;                // nothing follows, so it may reduce the features
};

// Whether a row suits the slot's layout and values. Its parameters may still not fit.
bool suits(const Row& row, const Program& program, const Slot& slot);

// Draws the row's parameters and operands, and appends the step. False, with the program unchanged, if they do not fit.
bool place(const Row& row, const Slot& slot, const Scale& scale, Random& random, Program& program);

}  // namespace kettlecorn::synth
