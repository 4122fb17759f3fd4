#pragma once

#include <string>

#include "worker/settings.hpp"

namespace kettlecorn {

// What the workers' Python has installed. A missing package has an empty version.
struct Versions {
  std::string python;
  std::string torch;
  std::string triton;
  std::string numpy;
  std::string pyarrow;
};

// Quick: it imports none of them.
Versions installed_versions(const WorkerSettings& settings);

}  // namespace kettlecorn
