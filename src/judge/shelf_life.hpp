#pragma once

#include <atomic>
#include <cmath>

#include "judge/reasons.hpp"
#include "util/clock.hpp"

namespace kettlecorn {

// How long the study of a task is believed. An objection may be due to the moment, as when another job had filled the
// device, so a judge that lives long studies that task again. Thread-safe.
class ShelfLife {
 public:
  // Throws an InternalError if the disk is full: then the objection says nothing of the task.
  void begin(const Objection& objection);
  bool is_over() const { return age_.seconds() >= limit_; }

 private:
  Stopwatch age_;
  std::atomic<double> limit_ = INFINITY;
};

}  // namespace kettlecorn
