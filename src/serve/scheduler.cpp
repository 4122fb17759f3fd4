#include "serve/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "judge/reasons.hpp"

namespace kettlecorn::env {
namespace {

// How long a caller that was told to ask again still counts as waiting.
constexpr double kGraceSeconds = 60;
// The mean time of a job follows about this many of the latest.
constexpr int kJobsInMean = 50;
// A job that has run this many times the mean is taken to hang.
constexpr double kHanging = 4;

Verdict run(const Job& job, const std::stop_token& stop) {
  try {
    return job.work(stop);
  } catch (const std::exception& error) {
    return {.status = Status::InternalError, .reason = std::string(code_of(Reason::Internal)), .message = error.what()};
  }
}

Refusal busy(const std::string& why, double seconds) {
  const int wait = static_cast<int>(std::clamp(std::ceil(seconds), 1.0, 30.0));
  return {ErrorKind::Busy, fmt::format("the server is busy: {}. No turn was used; retry in {} s", why, wait), wait};
}

}  // namespace

Scheduler::Scheduler(EventLoop& loop, Metrics& metrics, const SchedulerOptions& options)
    : loop_(loop), metrics_(metrics), options_(options) {
  metrics.set(Metric::Workers, options.jobs);
}

double Scheduler::expected_wait(const std::string& client) const {
  double work = static_cast<double>(queue_.ahead_of(client)) * mean_seconds_;
  double soonest = INFINITY;
  for (const auto& [id, entry] : entries_) {
    if (!entry.thread.joinable()) continue;
    const double elapsed = entry.watch.seconds();
    const double left = elapsed > kHanging * mean_seconds_ ? options_.timeout_seconds - elapsed : 0;
    soonest = std::min(soonest, std::max(left, mean_seconds_ / options_.jobs));
  }
  return soonest + work / options_.jobs;
}

std::optional<Refusal> Scheduler::make_room(const Caller& caller) {
  if (running_ < options_.jobs) return std::nullopt;
  // The job itself may run to its time limit, and that must fit as well.
  const double own = std::min(std::max(options_.timeout_seconds, mean_seconds_), caller.deadline_seconds / 2);
  const double wait = expected_wait(caller.client);
  if (const double excess = wait + own - caller.seconds_left(); excess > 0) {
    return busy(
        fmt::format("this would wait about {:.0f} s, and not be answered within {:g} s", wait, caller.deadline_seconds),
        excess);
  }
  if (std::cmp_less(queue_.size(), options_.capacity)) return std::nullopt;
  Refusal full = busy(fmt::format("{} jobs wait (--queue)", options_.capacity), wait / 4);
  const std::optional<FairQueue::Id> evicted = queue_.job_to_evict(caller.client);
  if (!evicted) return full;
  review_waiters([&](FairQueue::Id id, const Waiter&, std::optional<Refusal>& refusal) {
    if (id == *evicted) refusal = full;
    return id == *evicted;
  });
  return std::nullopt;
}

void Scheduler::submit(Job job, const Caller& caller, Responder<Verdict> respond) {
  if (const auto found = by_key_.find(job.key); found != by_key_.end()) {
    const FairQueue::Id id = found->second;
    Entry& entry = entries_.at(id);
    const auto earlier = std::ranges::find_if(entry.waiters, [&](const Waiter& waiter) {
      return !waiter.respond && waiter.caller.client == caller.client &&
             (!waiter.caller.on_websocket || waiter.caller.connection == caller.connection);
    });
    if (earlier != entry.waiters.end()) {
      entry.waiters.erase(earlier);
    } else {
      metrics_.add(Metric::Coalesced);
    }
    if (!entry.verdict) return entry.waiters.push_back({caller, std::move(respond)});
    const Verdict verdict = *entry.verdict;
    drop_if_abandoned(id);
    return respond(verdict);
  }
  if (const auto refusal = make_room(caller)) return respond(*refusal);
  const FairQueue::Id id = by_key_[job.key] = ++last_id_;
  queue_.push(caller.client, job.task, id);
  entries_[id] = {.job = std::move(job), .client = caller.client, .waiters = {{caller, std::move(respond)}}};
  start_jobs();
}

void Scheduler::start_jobs() {
  while (running_ < options_.jobs) {
    const std::optional<FairQueue::Id> id = queue_.pop();
    if (!id) break;
    Entry& entry = entries_.at(*id);
    metrics_.observe(Metric::QueueSeconds, std::exchange(entry.watch, {}).seconds());
    ++running_;
    ++threads_;
    entry.thread = std::jthread([this, id = *id, &job = entry.job](const std::stop_token& stop) {
      loop_.post([this, id, verdict = run(job, stop)] { finish(id, verdict); });
      --threads_;
    });
  }
  metrics_.set(Metric::Queued, static_cast<double>(queue_.size()));
  metrics_.set(Metric::Running, running_);
}

void Scheduler::finish(FairQueue::Id id, const Verdict& verdict) {
  Entry& entry = entries_.at(id);
  entry.thread.join();
  entry.job.work = {};
  entry.verdict = verdict;
  --running_;
  queue_.finish(entry.client);
  if (!entry.waiters.empty()) {
    metrics_.add(Metric::Jobs);
    metrics_.observe(Metric::JobSeconds, entry.watch.seconds());
    samples_ = std::min(samples_ + 1, kJobsInMean);
    mean_seconds_ += (entry.watch.seconds() - mean_seconds_) / samples_;
  }
  std::vector<Responder<Verdict>> responses;
  std::erase_if(entry.waiters, [&](const Waiter& waiter) {
    if (waiter.respond) responses.push_back(waiter.respond);
    return waiter.respond || verdict.status == Status::InternalError;  // which is worth another try
  });
  drop_if_abandoned(id);
  start_jobs();
  for (const Responder<Verdict>& respond : responses) respond(verdict);
}

void Scheduler::drop_if_abandoned(FairQueue::Id id) {
  Entry& entry = entries_.at(id);
  if (!entry.waiters.empty()) return;
  if (const auto found = by_key_.find(entry.job.key); found != by_key_.end() && found->second == id) {
    by_key_.erase(found);
    if (!entry.verdict) metrics_.add(Metric::Cancelled);
  }
  if (entry.thread.joinable()) {
    entry.thread.request_stop();
    return;
  }
  if (!entry.verdict) queue_.erase(entry.client, id);
  entries_.erase(id);
  metrics_.set(Metric::Queued, static_cast<double>(queue_.size()));
}

void Scheduler::review_waiters(
    const std::function<bool(FairQueue::Id, const Waiter&, std::optional<Refusal>&)>& decide) {
  // A responder may submit another job, so none is called while the entries are being changed.
  std::vector<std::pair<Responder<Verdict>, Refusal>> responses;
  for (auto next = entries_.begin(); next != entries_.end();) {
    auto& [id, entry] = *next++;
    for (auto waiter = entry.waiters.begin(); waiter != entry.waiters.end();) {
      std::optional<Refusal> refusal;
      const bool ends = decide(id, *waiter, refusal);
      if (refusal && waiter->respond) responses.emplace_back(std::exchange(waiter->respond, {}), *refusal);
      waiter = ends ? entry.waiters.erase(waiter) : waiter + 1;
    }
    drop_if_abandoned(id);
  }
  for (const auto& [respond, refusal] : responses) respond(refusal);
}

void Scheduler::disconnect(uint64_t connection) {
  review_waiters([&](FairQueue::Id, const Waiter& waiter, std::optional<Refusal>& refusal) {
    const bool gone = waiter.caller.connection == connection && (waiter.respond || waiter.caller.on_websocket);
    if (gone) refusal = {ErrorKind::Cancelled, "the client closed its connection, so its work was cancelled"};
    return gone;
  });
}

void Scheduler::tick() {
  review_waiters([&](FairQueue::Id, const Waiter& waiter, std::optional<Refusal>& refusal) {
    if (waiter.respond && waiter.caller.seconds_left() <= 0) {
      refusal = {ErrorKind::Pending,
                 fmt::format("there is no verdict after {:g} s, and the work goes on. No turn was used; retry the same "
                             "request to get it",
                             waiter.caller.deadline_seconds),
                 1};
    }
    return waiter.caller.seconds_left() < -kGraceSeconds;
  });
}

bool Scheduler::has_callers() const {
  return std::ranges::any_of(entries_, [](const auto& entry) {
    return std::ranges::any_of(entry.second.waiters, [](const Waiter& waiter) { return bool(waiter.respond); });
  });
}

bool Scheduler::stop(double seconds) {
  for (auto& [id, entry] : entries_) entry.thread.request_stop();
  for (const Stopwatch watch; threads_ > 0 && watch.seconds() < seconds;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return threads_ == 0;
}

}  // namespace kettlecorn::env
