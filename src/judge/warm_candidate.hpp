#pragma once

#include <memory>
#include <string>

#include "util/fd.hpp"

namespace kettlecorn {

class Reference;
class Runner;

// Keeps the worker of a candidate that has passed, with its compiled kernels, for that candidate's next task.
struct WarmCandidate {
  std::shared_ptr<Runner> runner;
  Fd clock;
  std::string digest;                  // of the candidate
  std::weak_ptr<Reference> reference;  // that it last passed against
};

}  // namespace kettlecorn
