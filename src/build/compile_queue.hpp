#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "build/stages.hpp"

namespace kettlecorn {

// The order in which classes are compiled. Mining runs ahead, so that no job waits while a source is read, and the
// heaviest classes go early, so that a build does not end with one job on a large model and the others idle. The
// lightest alternate with them, which keeps the rate, and so the estimate of the time left, near the truth.
// Thread-safe.
class CompileQueue {
 public:
  // `mine_next` takes the next class as far as its task. `is_ready` says whether it has one without waiting.
  CompileQueue(std::function<std::optional<MinedClass>()> mine_next, std::function<bool()> is_ready, size_t most_held)
      : mine_next_(std::move(mine_next)), is_ready_(std::move(is_ready)), most_held_(most_held) {}

  // A class with its copies, for which other jobs could only wait. Empty once this caller has no more to do: a class
  // that another is still mining is left to that one.
  std::vector<MinedClass> next();
  // Drops what is held back.
  void stop();

 private:
  std::function<std::optional<MinedClass>()> mine_next_;
  std::function<bool()> is_ready_;
  size_t most_held_;
  std::mutex mutex_;
  std::multimap<std::tuple<double, std::string, Precision>, MinedClass> held_;  // by effort, and then the row's id
  bool heaviest_next_ = false;
  bool stopped_ = false;
};

}  // namespace kettlecorn
