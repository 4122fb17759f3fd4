#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "judge/compute_device.hpp"

namespace kettlecorn {

// Builds what candidates give to `load_inline`, each in a worker of its own, and keeps the libraries in the user's
// cache folder. No worker can write there. Thread-safe.
class Extensions {
 public:
  struct Built {
    std::string key;
    fs::path library;   // empty if there is none
    std::string error;  // the compiler's; with neither, there is no nvcc
    bool accident = false;
  };

  // `seconds` covers the wait for another's build of the same code.
  Built build(const ComputeDevice& device, const Json& arguments, double seconds, const std::stop_token& stop);

 private:
  const std::string& toolchain(const ComputeDevice& device);
  std::shared_ptr<std::timed_mutex> lock_for(const std::string& key);

  std::once_flag identified_;
  std::string toolchain_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<std::timed_mutex>> building_;
};

}  // namespace kettlecorn
