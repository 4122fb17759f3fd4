#include "executor/exercise.hpp"

// libFuzzer's entry point. docs/development.md says how to build and run it.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  kettlecorn::executor::exercise({data, size}, kettlecorn::executor::default_routines(), 4096);
  return 0;
}
