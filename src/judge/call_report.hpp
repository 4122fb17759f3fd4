#pragma once

#include "judge/comparison.hpp"
#include "judge/trace.hpp"

namespace kettlecorn {

// What a candidate's worker says of one call. The outputs themselves are in the shared buffer.
struct CallReport {
  // Into the guard band beside a tensor.
  struct StrayWrite {
    std::string tensor;
    std::string side;  // "before" or "after"
    int64_t bytes = 0;
    KC_FIELDS(tensor, side, bytes)
  };

  std::vector<OutputNode> nodes;
  int threads = 0;                    // that it left running
  std::vector<std::string> replaced;  // functions that it has patched
  std::vector<int> changed_inputs;
  bool changed_output_gradient = false;
  std::vector<StrayWrite> stray_writes;
  std::optional<Trace> trace;
  double milliseconds = 0;
  std::vector<std::string> unknown_kernels;  // that no traced call launched
  std::vector<std::string> missing_kernels;  // of its own, that the last traced call launched and this one did not
  KC_FIELDS(nodes, threads, replaced, changed_inputs, changed_output_gradient, stray_writes, trace, milliseconds,
            unknown_kernels, missing_kernels)
};

MaybeFinding check_patches(const std::vector<std::string>& replaced);
// What a call of `function` may not do, whatever its outputs. `changed_inputs` are those that the reference changes.
MaybeFinding check_side_effects(const CallReport& report, const std::vector<int>& changed_inputs,
                                std::string_view function);

}  // namespace kettlecorn
