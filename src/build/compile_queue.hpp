#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "build/stages.hpp"

namespace kettlecorn {

// The order in which classes are compiled: as they come, until few are left. Those are all mined first, and then the
// heaviest go early, so that a build does not end with one job on a large model and the others idle. The lightest
// alternate with them, which keeps the rate, and so the estimate of the time left, near the truth. Thread-safe.
class CompileQueue {
 public:
  // `mine_next` takes the next class as far as its task. `near_end` says whether few enough are left to hold it back.
  CompileQueue(std::function<std::optional<MinedClass>()> mine_next, std::function<bool()> near_end)
      : mine_next_(std::move(mine_next)), near_end_(std::move(near_end)) {}

  // Gives nothing once this caller has no more to do. A class that another is still mining is left to that one.
  std::optional<MinedClass> next();
  // Drops what is held back.
  void stop();

 private:
  std::function<std::optional<MinedClass>()> mine_next_;
  std::function<bool()> near_end_;
  std::mutex mutex_;
  std::multimap<double, MinedClass, std::greater<>> held_;
  bool heaviest_next_ = false;
  bool stopped_ = false;
};

}  // namespace kettlecorn
