#pragma once

#include <cmath>
#include <functional>
#include <stop_token>

#include "judge/ranks/journal.hpp"
#include "judge/ranks/seating.hpp"

namespace kettlecorn {

// The ranks of a reference or of a candidate, as a whole. It calls them together, and ends them together when one
// fails or they can no longer finish. Its workers are the caller's, and must end before it does.
class Group {
 public:
  struct Limits {
    double seconds = INFINITY;
    double patience = INFINITY;         // for ranks that show no sign of life
    double hold = INFINITY;             // for one call on GPUs, from when a rank last compiled
    std::function<bool()> is_building;  // asked often; that time does not count
    std::stop_token cancel;
  };

  struct Outcome {
    Objection objection;  // it names the rank, and says where the others were
    int culprit = -1;     // the rank whose own failure that was
    double seconds = 0;
    std::vector<CollectiveUse> collectives;
    bool held_too_long = false;
  };

  explicit Group(const Seating& seating);

  // Once. Each is to be started with its `seat` and `descriptors`.
  std::vector<Worker> spawn();
  Json seat(int rank) const;
  std::vector<int> descriptors(int rank) const { return journals_.at(rank).descriptors(); }

  // Runs `call` for every rank at once. It must give up soon after a request on `ending()`.
  Outcome run(const std::function<Objection(int rank)>& call, const Limits& limits);
  std::stop_token ending() const { return end_.get_token(); }
  // False once the ranks may be out of step.
  bool intact() const { return !end_.stop_requested(); }
  void end() { end_.request_stop(); }

  const std::vector<Journal>& journals() const { return journals_; }

 private:
  const Seating& seating_;
  TempDir folder_;
  std::vector<Journal> journals_;
  std::stop_source end_;
};

// How long ranks may be silent before they count as deadlocked, where their collectives do not show it.
inline constexpr double kPatienceSeconds = 30;

}  // namespace kettlecorn
