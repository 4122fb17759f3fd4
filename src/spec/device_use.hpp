#pragma once

#include <string_view>

namespace kettlecorn {

// What Python code may do with devices, going by its text. A worker must know before it runs the code, and a false
// alarm costs only time.
struct DeviceUse {
  bool names_cuda = false;    // with no GPU, its tensors must be redirected to the CPU
  bool names_gpu = false;     // it picks a GPU by number, which ranks that share one GPU must redirect
  bool uses_streams = false;  // it may need more than one CUDA stream

  // Takes one more file into account.
  void add(std::string_view source);
};

}  // namespace kettlecorn
