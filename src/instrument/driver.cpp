#include "instrument/driver.hpp"

#include <dlfcn.h>

namespace kettlecorn {

void* find_driver_function(const char* name) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  return driver != nullptr ? ::dlsym(driver, name) : nullptr;
}

void check_driver_result(const char* name, int result) {
  if (result == 0) return;
  const char* text = nullptr;
  reinterpret_cast<int (*)(int, const char**)>(find_driver_function("cuGetErrorString"))(result, &text);
  throw InternalError(std::string("CUDA error in ") + name + ": " + (text != nullptr ? text : "unknown"));
}

}  // namespace kettlecorn
