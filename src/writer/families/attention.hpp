// What attention's forward and backward kernels share.
#pragma once

#include "writer/kernel.hpp"

namespace kettlecorn::writer {

struct AttentionAxes {
  Use outer, softmax, inner;
  Use q, k, v;
  Axes queries, keys, head, value, batch;

  explicit AttentionAxes(const Domain& domain);

  // Of the gradients of q, k, v and the scores. One that lacks some of the batch's axes gets them in front.
  Axes gradient_axes(size_t index) const;
};

bool is_marked(const Domain& domain, std::string_view mark);

class AttentionKernels : protected AttentionAxes {
 protected:
  explicit AttentionKernels(Launcher& launcher)
      : AttentionAxes(launcher.domain), launcher_(launcher), domain_(launcher.domain) {}

  // Names the axes and reads their sizes. Returns whether the heads are views of one projection.
  bool read_sizes();
  bool reads_bias() const;
  bool has_one_width() const { return launcher_.extent(head) == launcher_.extent(value); }
  // A size that tl.dot takes.
  Expr padded(const Axes& axis);
  // Returns the axis's block.
  Expr place_head(Kernel& kernel, const Axes& axis);
  // Wider heads get fewer queries and keys, so that the tiles still fit in shared memory.
  Expr block_within(const char* name, int rows, int bytes);

  Launcher& launcher_;
  const Domain& domain_;
};

}  // namespace kettlecorn::writer
