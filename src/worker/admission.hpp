// Keeps all the workers of this process together within the memory that is available.
//
// What a job will need is not known before it runs, and setting its whole limit aside would allow one job at a time. So
// a job starts when there is room for a usual one, and a thread watches what is left. When that runs short it evicts
// workers: first the idle ones, then those of the largest job, which runs again later. The oldest job is evicted only
// if it does not fit even alone, so the work always advances.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string_view>

#include "worker/machine_memory.hpp"

namespace kettlecorn {

// From here on, the workers' resident sizes may add up to no more than this.
void limit_total_memory(uint64_t bytes);
// The machine's, within that limit.
MachineMemory memory_for_workers();

// Runs `job` once there is room. If a worker that it uses is evicted, calls to that worker throw an InternalError, and
// whatever the job then returns or throws is void: it runs again, unless it does not fit even alone. Inside a job, this
// only calls `job`. After a request to `stop` it may return without.
void run_admitted(const std::function<void()>& job, const std::stop_token& stop = {});

struct AdmittedJob;
// Null outside run_admitted().
AdmittedJob* current_job();

// While it lives, this thread works for that job, or with null for none.
class JobScope {
 public:
  explicit JobScope(AdmittedJob* job);
  JobScope(const JobScope&) = delete;
  JobScope& operator=(const JobScope&) = delete;
  ~JobScope();

 private:
  AdmittedJob* outer_;
};

// For another thread to do part of the current job, which must wait for it.
auto in_current_job(const auto& part) {
  return [job = current_job(), part](auto... arguments) {
    const JobScope scope(job);
    return part(arguments...);
  };
}

// The rest is for Worker. One that is started outside any job is never evicted.
inline constexpr std::string_view kEvicted =
    "the machine has too little free memory for this job, even alone: close other programs, or use a larger machine";
void watch_worker(pid_t worker);
void note_call_to(pid_t worker);
// Before it is reaped. Says whether it was evicted.
bool unwatch_worker(pid_t worker);
[[noreturn]] void throw_evicted();

}  // namespace kettlecorn
