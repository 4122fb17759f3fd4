#pragma once

#include <string>

#include "util/fields.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

// What the workers' Python has installed. A missing package has an empty version.
struct Versions {
  std::string python;
  std::string torch;
  std::string triton;
  std::string numpy;
  std::string pyarrow;
  KC_FIELDS(python, torch, triton, numpy, pyarrow)
};

// A digest of what was built: this executable, the library and the Python package. The version number would not tell
// two builds of one version apart.
const std::string& build_id();

// Quick: it imports none of them.
Versions installed_versions(const WorkerSettings& settings);

}  // namespace kettlecorn
