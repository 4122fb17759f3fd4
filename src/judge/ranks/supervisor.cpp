#include "judge/ranks/supervisor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "util/text.hpp"
#include "worker/admission.hpp"

namespace kettlecorn {
namespace {

constexpr std::chrono::milliseconds kTick{20};
// After one rank has failed, the others get this long to fail alike or to reach a collective.
constexpr double kGraceSeconds = 2;
// NCCL lets a small send end before its receive is called, so ranks must stay stuck for a moment.
constexpr double kStuckSeconds = 0.25;
// The share of a core that CPU ranks use when they are all asleep.
constexpr double kIdleShare = 0.05;

}  // namespace

Runner::Outcome Supervisor::run(const std::function<MaybeFinding(int)>& call, std::atomic<bool>& ended) {
  for (RankLog& log : logs_) log.begin_call();
  std::vector<std::future<MaybeFinding>> calls;  // its destructor waits for them
  calls.reserve(ranks());
  try {
    for (int rank = 0; rank < ranks(); ++rank)
      calls.push_back(std::async(std::launch::async, in_current_job(call), rank));
    Runner::Outcome outcome = watch(calls);
    if (!all_returned() || matcher_.mismatch() || matcher_.leftover()) ended = true;
    outcome.seconds = seconds_;
    if (held_seconds_ > limits_.gpu_hold_seconds) outcome.exceeded_gpu_hold = limits_.gpu_hold_seconds;
    return outcome;
  } catch (...) {
    ended = true;
    throw;
  }
}

Runner::Outcome Supervisor::watch(std::vector<std::future<MaybeFinding>>& calls) {
  std::optional<Stopwatch> since_failure;
  for (Stopwatch tick;; tick = {}) {
    std::ranges::find_if(calls, &std::future<MaybeFinding>::valid)->wait_for(kTick);
    // Results come before logs, so that the whole log of a rank that has returned is read.
    for (int rank = 0; rank < ranks(); ++rank) {
      if (calls[rank].valid() && calls[rank].wait_for(kTick * 0) == std::future_status::ready) {
        results_[rank] = calls[rank].get();
      }
    }
    read_logs(tick.seconds());
    if (matcher_.mismatch()) return {matcher_.mismatch()};
    if (const int rank = failed_rank(); rank >= 0) {
      if (!since_failure) since_failure.emplace();
      if (!can_go_on() || since_failure->seconds() > kGraceSeconds) return {describe_failure(rank), rank};
    } else if (all_returned()) {
      return {matcher_.leftover()};
    } else if (const MaybeFinding finding = check_progress()) {
      return {finding};
    }
  }
}

bool Supervisor::all_returned() const { return std::ranges::all_of(results_, &std::optional<MaybeFinding>::has_value); }

bool Supervisor::can_go_on() const {
  for (int rank = 0; rank < ranks(); ++rank) {
    if (!results_[rank] && matcher_.awaited_ranks(rank).empty()) return true;
  }
  return false;
}

// A rank's death breaks the others' connections, so it comes before their exceptions.
int Supervisor::failed_rank() const {
  int first = -1;
  for (int rank = 0; rank < ranks(); ++rank) {
    if (failure_of(rank) && has_died(rank)) return rank;
    if (failure_of(rank) && first < 0) first = rank;
  }
  return first;
}

void Supervisor::read_logs(double elapsed) {
  const bool building = limits_.is_building();
  bool progress = building;
  for (RankLog& log : logs_) progress |= log.read(matcher_) || log.compiling;
  seconds_ += building ? 0 : elapsed;
  held_seconds_ = building || std::ranges::any_of(logs_, &RankLog::compiling) ? 0 : held_seconds_ + elapsed;
  if (progress) since_progress_ = {};
  if (progress || on_gpu_ || since_sample_.seconds() < 1) return;
  // On the CPU, a rank that is in one long operator logs nothing but uses the processor.
  double busy = 0;
  for (const RankLog& log : logs_) busy += log.busy_seconds();
  const bool is_busy = busy - std::exchange(busy_seconds_, busy) > kIdleShare * since_sample_.seconds();
  if (is_busy && can_go_on()) since_progress_ = {};
  since_sample_ = {};
}

MaybeFinding Supervisor::check_progress() const {
  if (limits_.stop.stop_requested()) return Finding{Reason::Internal, "it was cancelled"};
  const double stalled = since_progress_.seconds();
  if (!can_go_on() && stalled > kStuckSeconds) return Finding{Reason::Deadlock, "deadlock: " + states()};
  if (stalled > limits_.stall_seconds) {
    return Finding{Reason::Deadlock, fmt::format("no rank has moved for {:g} s: {}", limits_.stall_seconds, states())};
  }
  if (seconds_ > limits_.seconds || held_seconds_ > limits_.gpu_hold_seconds) return Finding{Reason::Timeout, states()};
  return std::nullopt;
}

// Empty for a rank that has returned.
std::string Supervisor::state_of(int rank) const {
  if (failure_of(rank)) return has_died(failed_rank()) && !has_died(rank) ? "cut off" : "failing too";
  if (results_[rank]) return "";
  const CollectiveCall* awaited = matcher_.awaited(rank);
  if (awaited == nullptr) return logs_[rank].location();
  const std::vector<int> absent = matcher_.awaited_ranks(rank);
  return "waiting in " + awaited->describe() + (absent.empty() ? "" : " for " + name_ranks(absent));
}

// "rank 0 was waiting in ...; ranks 1, 2 had returned"
std::string Supervisor::states(const std::vector<int>& besides) const {
  std::vector<std::pair<std::string, std::vector<int>>> alike;
  for (int rank = 0; rank < ranks(); ++rank) {
    if (std::ranges::count(besides, rank) > 0) continue;
    const std::string state = state_of(rank);
    const auto found = std::ranges::find(alike, state, &decltype(alike)::value_type::first);
    (found != alike.end() ? *found : alike.emplace_back(state, std::vector<int>())).second.push_back(rank);
  }
  std::vector<std::string> parts;
  parts.reserve(alike.size());
  for (const auto& [state, there] : alike) {
    const char* verb = there.size() == 1 ? " was " : " were ";
    parts.push_back(name_ranks(there) + (state.empty() ? " had returned" : verb + state));
  }
  return join(parts, "; ");
}

Finding Supervisor::describe_failure(int rank) const {
  Finding finding = failure_of(rank).value();
  std::vector<int> alike;
  for (int other = 0; other < ranks(); ++other) {
    if (const MaybeFinding failure = failure_of(other); failure && failure->message == finding.message) {
      alike.push_back(other);
    }
  }
  const std::string others = states(alike);
  finding.message = name_ranks(alike) + ": " + finding.message + (others.empty() ? "" : " (" + others + ")");
  return finding;
}

}  // namespace kettlecorn
