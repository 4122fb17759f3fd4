#pragma once

#include <optional>
#include <string>

#include "worker/worker.hpp"

namespace kettlecorn {

class Site;

// Holds the worker of a candidate that has passed, for that candidate's next task. Its kernels are compiled already.
struct WarmCandidate {
  std::optional<Worker> worker;
  Fd clock;
  const Site* site = nullptr;
  std::string source;
};

}  // namespace kettlecorn
