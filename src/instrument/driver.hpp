#pragma once

#include <exception>
#include <string>

#include "util/error.hpp"

// The C interface of the instruments. A function that can fail returns null, or a message valid until the next call.
#define KC_EXPORT extern "C" __attribute__((visibility("default")))

namespace kettlecorn {

// The CUDA driver is looked up at run time, so that the library loads, and builds, on a machine without it.
void* find_driver_function(const char* name);
void check_driver_result(const char* name, int result);

// The arguments must have exactly the types that the driver's header declares.
template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* function = find_driver_function(name);
  if (function == nullptr) throw InternalError(std::string("the CUDA driver lacks ") + name);
  check_driver_result(name, reinterpret_cast<int (*)(Arguments...)>(function)(arguments...));
}

template <class Body>
const char* report_error(const Body& body) {
  static std::string message;
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace kettlecorn
