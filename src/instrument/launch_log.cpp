// The names of the kernels that any thread launches on the GPU, from CUPTI. It sees what Python cannot: launches from
// C++, whether of a candidate's kernels or of cuBLAS's.

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <mutex>
#include <set>

#include "instrument/driver.hpp"

namespace kettlecorn {
namespace {

constexpr int kDriverDomain = 1;
// cuLaunchKernel, cuLaunchCooperativeKernel and cuLaunchKernelEx, each with its per-thread variant.
constexpr std::array<uint32_t, 6> kLaunchCalls = {307, 442, 477, 478, 652, 653};

// The start of CUpti_CallbackData.
struct Call {
  int is_exit;
  const char* function;
  const void* parameters;
  void* result;
  const char* kernel;
};

std::mutex mutex;
std::set<std::string, std::less<>> launched;

void on_launch(void* /*user*/, int /*domain*/, uint32_t /*id*/, const Call* call) {
  if (call->is_exit != 0) return;
  const std::lock_guard lock(mutex);
  launched.emplace(call->kernel != nullptr ? call->kernel : "(unnamed)");
}

template <class... Arguments>
void call_cupti(void* library, const char* name, Arguments... arguments) {
  void* function = ::dlsym(library, name);
  const int result = function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
  if (result != 0) throw InternalError(std::string(name) + " failed with status " + std::to_string(result));
}

}  // namespace

KC_EXPORT const char* kc_launch_log_start(const char* cupti_path) {
  return report_error([&] {
    void* library = ::dlopen(cupti_path, RTLD_NOW);
    if (library == nullptr) throw InternalError(std::string("cannot load ") + cupti_path);
    void* subscriber = nullptr;
    call_cupti(library, "cuptiSubscribe", &subscriber, &on_launch, static_cast<void*>(nullptr));
    for (const uint32_t id : kLaunchCalls)
      call_cupti(library, "cuptiEnableCallback", 1U, subscriber, kDriverDomain, id);
  });
}

// The distinct names since the last call, one on each line; valid until the next call.
KC_EXPORT const char* kc_launch_log_take() {
  static std::string names;
  const std::lock_guard lock(mutex);
  names.clear();
  for (const std::string& name : launched) names.append(name).append("\n");
  launched.clear();
  return names.c_str();
}

}  // namespace kettlecorn
