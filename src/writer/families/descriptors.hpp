// A product's operands through tensor descriptors, with which Hopper's copy engine loads tiles by itself.
#pragma once

#include "writer/kernel.hpp"

namespace kettlecorn::writer {

struct ProductAxes {
  Axes batch;
  Axes rows;
  Axes cols;
  Axes depth;
};

// Whether it was contiguous in every call.
bool is_dense(const Term& load);
// Whether each operand is a matrix or a batch of them, and all have one dtype.
bool suits_descriptors(const Launcher& launcher, const ProductAxes& axes);

// One of a tile's two sides.
struct Side {
  int axis = 0;
  Expr start;
  Expr block;  // in the kernel
  Expr size;   // of the block, in the launcher
};

// What lies past the operand's ends is filled with zeros.
Expr load_by_descriptor(Kernel& kernel, const Use& source, const ProductAxes& axes, Side first, Side second);

}  // namespace kettlecorn::writer
