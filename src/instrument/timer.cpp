// Times one call on the GPU, on all its streams, through the driver itself: nothing in Python stands between.

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "instrument/driver.hpp"

namespace kettlecorn {
namespace {

using Handle = void*;
constexpr Handle kDefaultStream = nullptr;
constexpr unsigned kUntimed = 2;  // CU_EVENT_DISABLE_TIMING

// An H100 takes 85 microseconds for a flush. The host's head start is a few times what it needed to queue the last
// call, and 1 ms at most.
constexpr int64_t kLeastFlushes = 2;
constexpr int64_t kMostFlushes = 12;
constexpr std::chrono::microseconds kQueueingPerFlush{30};

Handle make_event(unsigned flags) {
  Handle event = nullptr;
  call_driver("cuEventCreate", &event, flags);
  return event;
}

Handle current_context() {
  Handle context = nullptr;
  call_driver("cuCtxGetCurrent", &context);
  return context;
}

struct Timer {
  Handle context = current_context();
  Handle start = make_event(0);
  Handle stop = make_event(0);
  Handle all_work = make_event(kUntimed);
  // Since CUDA 12.5. Before it the host waits for the streams, which adds some microseconds to both sides.
  bool joins_on_device = find_driver_function("cuCtxRecordEvent") != nullptr;
  std::chrono::steady_clock::time_point flushed;
  int64_t flushes = kMostFlushes;
};

Timer& timer() {
  static Timer instance;
  return instance;
}

}  // namespace

// Overwrites `flush`, which empties the L2 cache and lets the host run ahead of the GPU, as it does inside a model.
KC_EXPORT const char* kc_timer_flush(uint64_t flush, uint64_t flush_bytes) {
  return report_error([&] {
    Timer& state = timer();
    call_driver("cuCtxSynchronize");
    for (int64_t i = 0; i < state.flushes; ++i) {
      call_driver("cuMemsetD32Async", flush, 0U, flush_bytes / sizeof(uint32_t), kDefaultStream);
    }
    state.flushed = std::chrono::steady_clock::now();
  });
}

KC_EXPORT const char* kc_timer_start() {
  return report_error([] {
    const Timer& state = timer();
    if (!state.joins_on_device) call_driver("cuCtxSynchronize");
    call_driver("cuEventRecord", state.start, kDefaultStream);
    if (state.joins_on_device) call_driver("cuCtxWaitEvent", state.context, state.start);
  });
}

KC_EXPORT const char* kc_timer_stop() {
  return report_error([] {
    Timer& state = timer();
    if (state.joins_on_device) {
      call_driver("cuCtxRecordEvent", state.context, state.all_work);
      call_driver("cuStreamWaitEvent", kDefaultStream, state.all_work, 0U);
    } else {
      call_driver("cuCtxSynchronize");
    }
    call_driver("cuEventRecord", state.stop, kDefaultStream);
    const auto queueing = std::chrono::steady_clock::now() - state.flushed;
    state.flushes = std::min(kLeastFlushes + (queueing / kQueueingPerFlush), kMostFlushes);
  });
}

KC_EXPORT const char* kc_timer_read(float* milliseconds) {
  return report_error([&] {
    call_driver("cuCtxSynchronize");
    call_driver("cuEventElapsedTime", milliseconds, timer().start, timer().stop);
  });
}

}  // namespace kettlecorn
