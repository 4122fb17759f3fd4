#pragma once

#include <atomic>
#include <optional>

#include "judge/judge.hpp"
#include "serve/scheduler.hpp"

namespace kettlecorn::env {

// Tries a trivial task that the judge has not seen. Throws an InternalError if that fails.
void check_that_it_judges(Judge& judge);

// Whether the judge works. A single failure may be caused by one task, so it only starts a check, which is repeated
// until it passes.
class Health {
 public:
  Health(Judge& judge, Scheduler& scheduler) : judge_(judge), scheduler_(scheduler) {}

  // Thread-safe. The others must be called on the event loop.
  bool is_good() const { return good_; }
  void request_check() { check_wanted_ = true; }
  void tick();

 private:
  Judge& judge_;
  Scheduler& scheduler_;
  std::atomic<bool> good_ = true;
  bool check_wanted_ = false;
  bool checking_ = false;
  std::optional<Stopwatch> since_check_;
};

}  // namespace kettlecorn::env
