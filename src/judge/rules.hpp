#pragma once

#include <vector>

#include "judge/options.hpp"
#include "judge/reasons.hpp"
#include "judge/trace.hpp"

namespace kettlecorn {

// What PyTorch does to the inputs in one call of the reference.
struct ReferenceWork {
  double products = 0;
  double other_work = 0;
  double backward_work = 0;  // the part of both that is done on the output gradients
  bool only_moves_data = false;
  bool selects = false;        // it may read only a part of its inputs and weights
  bool has_idle_step = false;  // an output was ready before its last operator, or is the input
  int narrowest = 64;          // the bits of the narrowest float that it writes

  static ReferenceWork of(const Trace& reference);
};

struct Assessment {
  MaybeFinding mixed;
  MaybeFinding strict;  // set whenever `mixed` is
  double kernel_share = 0;
};

// Decides who did the work, from the traces of two or more calls of `function` on different inputs.
Assessment assess(const std::vector<Trace>& traces, const ReferenceWork& reference, const JudgeOptions& options,
                  std::string_view function);

}  // namespace kettlecorn
