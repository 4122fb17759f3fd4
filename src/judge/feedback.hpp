// Sentences that tell a candidate's author where a wrong value came from. Each starts with ". ", or is empty.
#pragma once

#include "judge/binding.hpp"
#include "judge/trace.hpp"

namespace kettlecorn {

// A line of a kernel that stored to an output, as the executor recorded it.
struct KernelStore {
  std::string kernel;
  std::string file;  // empty for the candidate's own
  int line = 0;
  bool chosen = false;  // it was the last to write the element that was asked about
  KC_FIELDS(kernel, file, line, chosen)
};

// If no element was asked about, this names a line only if it is the output's one store.
std::string describe_stores(const std::vector<KernelStore>& stores, bool by_element);
// What last wrote to an output.
std::string describe_writer(const Trace& trace, size_t output);
// The reference's weights that the candidate lacks, or never reads.
std::string describe_unused_weights(const Binding& binding, const Trace& trace);

// "`a`, `b`, `c`, `d` and 2 more"
std::string quoted_list(const std::vector<std::string>& names);

}  // namespace kettlecorn
