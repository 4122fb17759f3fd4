#include "judge/ranks/group.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "util/clock.hpp"
#include "util/json.hpp"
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

// What a rank sees of another's death.
bool is_consequence(const Finding& finding) {
  return contains(finding.message, "by peer") || contains(finding.message, "remote process exited") ||
         contains(finding.message, "Broken pipe");
}

// One call on every rank.
class Supervisor {
 public:
  Supervisor(std::vector<Journal>& journals, const Group::Limits& limits, bool on_gpu)
      : journals_(journals), limits_(limits), on_gpu_(on_gpu), traffic_(ranks()), results_(ranks()) {}

  Group::Outcome watch(std::vector<std::future<Objection>>& calls) {
    std::optional<Stopwatch> since_failure;
    for (Stopwatch tick;; tick = {}) {
      const auto running = std::ranges::find_if(calls, &std::future<Objection>::valid);
      running->wait_for(kTick);
      // Whatever a rank wrote before it returned is read after that was seen.
      for (int rank = 0; rank < ranks(); ++rank) {
        if (calls[rank].valid() && calls[rank].wait_for(kTick * 0) == std::future_status::ready) {
          results_[rank] = calls[rank].get();
        }
      }
      read_journals(tick.seconds());
      if (traffic_.mismatch()) return conclude(traffic_.mismatch());
      if (const int rank = culprit(); rank >= 0) {
        if (!since_failure) since_failure.emplace();
        if (!can_go_on() || since_failure->seconds() > kGraceSeconds) return blame(rank);
      } else if (all_returned()) {
        return conclude(traffic_.leftover());
      } else if (const Objection objection = check_progress()) {
        return conclude(objection);
      }
    }
  }

  bool in_step() const { return all_returned() && !traffic_.mismatch() && !traffic_.leftover(); }

 private:
  int ranks() const { return static_cast<int>(journals_.size()); }
  bool all_returned() const { return std::ranges::all_of(results_, &std::optional<Objection>::has_value); }
  Objection failure_of(int rank) const { return results_[rank].value_or(std::nullopt); }

  bool can_go_on() const {
    for (int rank = 0; rank < ranks(); ++rank) {
      if (!results_[rank] && traffic_.awaited_ranks(rank).empty()) return true;
    }
    return false;
  }

  void read_journals(double elapsed) {
    const bool building = limits_.is_building && limits_.is_building();
    bool alive = building;
    for (Journal& journal : journals_) alive |= journal.read(traffic_) || journal.compiling;
    seconds_ += building ? 0 : elapsed;
    held_seconds_ = building || std::ranges::any_of(journals_, &Journal::compiling) ? 0 : held_seconds_ + elapsed;
    if (alive) silence_ = {};
    if (alive || on_gpu_ || since_sample_.seconds() < 1) return;
    double busy = 0;
    for (const Journal& journal : journals_) busy += journal.busy_seconds();
    if (busy - std::exchange(busy_seconds_, busy) > kIdleShare * since_sample_.seconds() && can_go_on()) silence_ = {};
    since_sample_ = {};
  }

  Objection check_progress() const {
    if (limits_.cancel.stop_requested()) return Finding{Reason::Internal, "it was cancelled"};
    if (!can_go_on() && silence_.seconds() > kStuckSeconds) return Finding{Reason::Deadlock, "deadlock: " + places()};
    if (silence_.seconds() > limits_.patience) {
      return Finding{Reason::Deadlock, fmt::format("no rank has moved for {:g} s: {}", limits_.patience, places())};
    }
    if (seconds_ > limits_.seconds || held_seconds_ > limits_.hold) return Finding{Reason::Timeout, places()};
    return std::nullopt;
  }

  int culprit() const {
    int found = -1;
    for (int rank = 0; rank < ranks(); ++rank) {
      const Objection failure = failure_of(rank);
      if (failure && !is_consequence(*failure)) return rank;
      if (failure && found < 0) found = rank;
    }
    return found;
  }

  std::string place_of(int rank) const {
    if (const Objection failure = failure_of(rank)) {
      return is_consequence(*failure) ? "cut off" + last_wait(rank) : "failing too";
    }
    if (results_[rank]) return "";
    const Posting* awaited = traffic_.awaited(rank);
    if (awaited == nullptr) return journals_[rank].whereabouts();
    const std::vector<int> absent = traffic_.awaited_ranks(rank);
    return "waiting in " + awaited->describe() + (absent.empty() ? "" : " for " + name_ranks(absent));
  }

  std::string last_wait(int rank) const {
    const Posting* awaited = traffic_.awaited(rank);
    return awaited != nullptr ? " while waiting in " + awaited->describe() : "";
  }

  std::string places(const std::vector<int>& besides = {}) const {
    std::vector<std::pair<std::string, std::vector<int>>> alike;
    for (int rank = 0; rank < ranks(); ++rank) {
      if (std::ranges::count(besides, rank) > 0) continue;
      const std::string place = place_of(rank);
      const auto found = std::ranges::find(alike, place, &decltype(alike)::value_type::first);
      (found != alike.end() ? *found : alike.emplace_back(place, std::vector<int>())).second.push_back(rank);
    }
    std::vector<std::string> parts;
    parts.reserve(alike.size());
    for (const auto& [place, there] : alike) {
      const char* verb = there.size() == 1 ? " was " : " were ";
      parts.push_back(name_ranks(there) + (place.empty() ? " had returned" : verb + place));
    }
    return join(parts, "; ");
  }

  Group::Outcome blame(int rank) const {
    Finding finding = failure_of(rank).value();
    std::vector<int> alike;
    for (int other = 0; other < ranks(); ++other) {
      if (const Objection failure = failure_of(other); failure && failure->message == finding.message)
        alike.push_back(other);
    }
    const std::string others = places(alike);
    finding.message = name_ranks(alike) + ": " + finding.message + (others.empty() ? "" : " (" + others + ")");
    return conclude(finding, rank);
  }

  Group::Outcome conclude(const Objection& objection, int rank = -1) const {
    return {objection, rank, seconds_, traffic_.totals(), held_seconds_ > limits_.hold};
  }

  std::vector<Journal>& journals_;
  const Group::Limits& limits_;
  bool on_gpu_;
  Traffic traffic_;
  std::vector<std::optional<Objection>> results_;  // set once a rank has returned
  double seconds_ = 0;
  double held_seconds_ = 0;
  double busy_seconds_ = 0;
  Stopwatch silence_;
  Stopwatch since_sample_;
};

}  // namespace

Group::Group(const Seating& seating) : seating_(seating), folder_(seating.site_of(0).pool().make_folder()) {}

std::vector<Worker> Group::spawn() {
  std::vector<std::string> gpus;
  gpus.reserve(seating_.sites.size());
  for (const Site* site : seating_.sites) gpus.push_back(site->gpu().value_or(GpuInfo()).id);
  std::vector<Worker> workers;
  workers.reserve(seating_.ranks);
  for (int rank = 0; rank < seating_.ranks; ++rank) {
    const Worker* leader = rank > 0 ? &workers.front() : nullptr;
    workers.push_back(
        seating_.site_of(0).pool().spawn({.gpu = join(gpus, ","), .group = folder_.path(), .leader = leader}));
    journals_.emplace_back(rank, workers.back().pid());
  }
  return workers;
}

Json Group::seat(int rank) const {
  return {{"rank", rank},
          {"size", seating_.ranks},
          {"placement", kPlacements.of(seating_.placement)},
          {"folder", folder_.path().string()}};
}

Group::Outcome Group::run(const std::function<Objection(int)>& call, const Limits& limits) {
  for (Journal& journal : journals_) journal.begin_call();
  std::vector<std::future<Objection>> calls;  // waits for them when it ends
  calls.reserve(seating_.ranks);
  try {
    for (int rank = 0; rank < seating_.ranks; ++rank)
      calls.push_back(std::async(std::launch::async, in_current_job(call), rank));
    Supervisor supervisor(journals_, limits, seating_.on_gpu());
    Outcome outcome = supervisor.watch(calls);
    if (!supervisor.in_step()) end();
    return outcome;
  } catch (...) {
    end();
    throw;
  }
}

}  // namespace kettlecorn
