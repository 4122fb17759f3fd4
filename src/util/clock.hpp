#pragma once

#include <chrono>

namespace kettlecorn {

// A steady clock that stands still while this process is suspended, as by Ctrl-Z or a scheduler, so that no time limit
// runs out then.
double running_seconds();

class Stopwatch {
 public:
  double seconds() const { return running_seconds() - start_; }

 private:
  double start_ = running_seconds();
};

}  // namespace kettlecorn
