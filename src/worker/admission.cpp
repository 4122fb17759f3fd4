#include "worker/admission.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/parallel.hpp"
#include "worker/process_group.hpp"

namespace kettlecorn {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kUsualNeed = 256 * kMiB;
constexpr double kBytesPerCoreSecond = 4e9;  // how fast workers can take memory
constexpr double kLeastPause = 0.01;
constexpr double kMostPause = 0.1;
// A worker that has been idle this long makes way for a job that waits.
constexpr double kIdleSeconds = 10;
constexpr int kMostRuns = 32;

}  // namespace

struct AdmittedJob {
  uint64_t ticket = 0;          // it keeps its place when it runs again
  uint64_t need = kUsualNeed;   // kept free for it to grow into
  std::atomic<bool> disturbed;  // it has lost a worker in this run
  bool too_large = false;
};

namespace {

thread_local AdmittedJob* this_threads_job = nullptr;

// What is left to other programs, to the kernel's cache of our libraries, and for growth between two looks.
uint64_t reserve_of(const MachineMemory& memory) { return std::clamp(memory.total / 10, 256 * kMiB, 8192 * kMiB); }

class Admission {
 public:
  // It is never freed, since its thread runs until the process ends.
  static Admission& get() {
    static auto* const admission = new Admission;
    return *admission;
  }

  void limit(uint64_t bytes) {
    const std::scoped_lock lock(mutex_);
    limit_ = bytes;
  }

  MachineMemory memory() {
    const std::scoped_lock lock(mutex_);
    return measure();
  }

  bool admit(AdmittedJob& job, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (last_ticket_ == 0) std::thread([this] { keep_watch(); }).detach();
    if (job.ticket == 0) job.ticket = ++last_ticket_;
    waiting_.insert(job.ticket);
    while (!stop.stop_requested() && !(*waiting_.begin() == job.ticket && has_room_for(job))) {
      changed_.wait_for(lock, std::chrono::duration<double>(kMostPause));
    }
    waiting_.erase(job.ticket);
    changed_.notify_all();
    if (stop.stop_requested()) return false;
    job.disturbed = false;
    running_[job.ticket] = &job;
    return true;
  }

  void finish(AdmittedJob& job) {
    const std::scoped_lock lock(mutex_);
    running_.erase(job.ticket);
    for (auto& [pid, worker] : workers_) {
      if (worker.users.erase(&job) > 0) worker.idle = {};
    }
    changed_.notify_all();
  }

  void watch(pid_t pid, AdmittedJob* job) {
    const std::scoped_lock lock(mutex_);
    Watched& worker = workers_[pid] = {.evictable = job != nullptr};
    if (job == nullptr) return;
    worker.users = {job};
    // The job's own second tries must not take the memory that it has just given up.
    if (job->disturbed) evict(pid);
  }

  void note_call(pid_t pid, AdmittedJob* job) {
    const std::scoped_lock lock(mutex_);
    Watched& worker = workers_.at(pid);
    if (job == nullptr || !worker.evictable) return;
    worker.users.insert(job);
    if (worker.evicted) job->disturbed = true;
  }

  bool unwatch(pid_t pid) {
    const std::scoped_lock lock(mutex_);
    dying_.erase(pid);
    const auto entry = workers_.extract(pid);
    return entry && entry.mapped().evicted;
  }

 private:
  struct Watched {
    bool evictable = false;
    bool evicted = false;
    std::set<AdmittedJob*> users;  // the running jobs that have called it
    Stopwatch idle;
  };

  MachineMemory measure() const {
    const MachineMemory machine = read_machine_memory();
    if (limit_ == 0) return machine;
    uint64_t used = 0;
    for (const auto& [pid, worker] : workers_) used += measure_group(pid).resident_bytes;
    return {std::min(machine.total, limit_), std::min(machine.available, limit_ - std::min(limit_, used))};
  }

  bool has_room_for(const AdmittedJob& job) const {
    if (running_.empty()) return true;
    const MachineMemory memory = measure();
    uint64_t wanted = reserve_of(memory) + job.need;
    for (const auto& [ticket, other] : running_) wanted += other->need;
    return memory.available >= wanted;
  }

  void evict(pid_t pid) {
    Watched& worker = workers_.at(pid);
    worker.evicted = true;
    for (AdmittedJob* job : worker.users) job->disturbed = true;
    ::kill(-pid, SIGKILL);
    dying_.insert(pid);
  }

  bool evict_longest_idle(double least_seconds) {
    std::pair<double, pid_t> longest = {least_seconds, 0};
    for (const auto& [pid, worker] : workers_) {
      if (worker.evictable && !worker.evicted && worker.users.empty())
        longest = std::max(longest, {worker.idle.seconds(), pid});
    }
    if (longest.second != 0) evict(longest.second);
    return longest.second != 0;
  }

  // A worker that several jobs share counts as the oldest one's, so that no younger job can cost it that worker.
  std::map<AdmittedJob*, std::set<pid_t>> workers_by_job() const {
    std::map<AdmittedJob*, std::set<pid_t>> owned;
    for (const auto& [pid, worker] : workers_) {
      if (worker.evicted || worker.users.empty()) continue;
      owned[*std::ranges::min_element(worker.users, {}, &AdmittedJob::ticket)].insert(pid);
    }
    return owned;
  }

  void evict_largest_job(bool even_the_oldest) {
    auto owned = workers_by_job();
    if (owned.empty()) return;
    const auto oldest = std::ranges::min_element(owned, {}, [](const auto& entry) { return entry.first->ticket; });
    if (owned.size() > 1 || !even_the_oldest) {
      owned.erase(oldest);
    } else {
      oldest->first->too_large = true;
    }
    std::pair<uint64_t, AdmittedJob*> largest = {0, nullptr};
    for (const auto& [job, pids] : owned) {
      uint64_t bytes = 0;
      for (const pid_t pid : pids) bytes += measure_group(pid).resident_bytes;
      if (bytes >= largest.first) largest = {bytes, job};
    }
    const auto [bytes, job] = largest;
    if (job == nullptr) return;
    job->need = std::max(job->need, 2 * bytes);
    for (const pid_t pid : owned[job]) evict(pid);
    if (!std::exchange(has_said_, true))
      std::fputs("kettlecorn: memory is short, so fewer jobs run at once than --jobs allows\n", stderr);
  }

  // Returns how long it is safe not to look again.
  double relieve() {
    const MachineMemory memory = measure();
    const uint64_t reserve = reserve_of(memory);
    std::erase_if(dying_, [](pid_t pid) { return !is_alive(pid); });
    // A killed worker takes a while to give its memory back.
    if (memory.available < (dying_.empty() ? reserve : reserve / 2)) {
      if (!evict_longest_idle(0)) evict_largest_job(dying_.empty() && memory.available < reserve / 4);
    } else if (!waiting_.empty() && dying_.empty()) {
      evict_longest_idle(kIdleSeconds);
    }
    const double spare = static_cast<double>(memory.available) - static_cast<double>(reserve);
    return std::clamp(spare / (kBytesPerCoreSecond * core_count()), kLeastPause, kMostPause);
  }

  void keep_watch() {
    while (true) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return !running_.empty(); });
      const double pause = relieve();
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::duration<double>(pause));
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t limit_ = 0;
  uint64_t last_ticket_ = 0;
  std::set<uint64_t> waiting_;  // first come, first served, or a large job would wait for ever
  std::map<uint64_t, AdmittedJob*> running_;
  std::map<pid_t, Watched> workers_;
  std::set<pid_t> dying_;
  bool has_said_ = false;
};

}  // namespace

void limit_total_memory(uint64_t bytes) { Admission::get().limit(bytes); }

MachineMemory memory_for_workers() { return Admission::get().memory(); }

void run_admitted(const std::function<void()>& job, const std::stop_token& stop) {
  if (current_job() != nullptr) return job();
  AdmittedJob admitted;
  for (int run = 1; Admission::get().admit(admitted, stop); ++run) {
    std::exception_ptr failure;
    try {
      const JobScope scope(&admitted);
      job();
    } catch (...) {
      failure = std::current_exception();
    }
    Admission::get().finish(admitted);
    if (admitted.disturbed && !admitted.too_large && run < kMostRuns) continue;
    if (failure) std::rethrow_exception(failure);
    return;
  }
}

AdmittedJob* current_job() { return this_threads_job; }

JobScope::JobScope(AdmittedJob* job) : outer_(std::exchange(this_threads_job, job)) {}

JobScope::~JobScope() { this_threads_job = outer_; }

void watch_worker(pid_t worker) { Admission::get().watch(worker, current_job()); }

void note_call_to(pid_t worker) { Admission::get().note_call(worker, current_job()); }

bool unwatch_worker(pid_t worker) { return Admission::get().unwatch(worker); }

void throw_evicted() {
  if (AdmittedJob* job = current_job()) job->disturbed = true;
  throw InternalError(std::string(kEvicted));
}

}  // namespace kettlecorn
