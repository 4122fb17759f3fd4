#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "store/store.hpp"
#include "worker/versions.hpp"

namespace kettlecorn {

// How long a result holds.
enum class Keep : uint8_t {
  Always,
  // A failure may be mended by a longer time limit, more memory or a package that was missing, so it holds only while
  // these stay as they are.
  WhileUnchanged,
  Never,  // our own failure, or an accident
};

struct JobResult {
  std::string value;
  Keep keep = Keep::Always;
  std::string key;      // where the store has it
  bool reused = false;  // it was in the store already
};

// Runs each job once. A job's key is a hash of its kind, its inputs, the versions of Python, torch, triton and numpy,
// and Kettlecorn's own files. Thread-safe.
class Jobs {
 public:
  // Throws a UserError if the workers' Python lacks a package that we need.
  Jobs(Store& store, const WorkerSettings& settings, double timeout_seconds);

  const Versions& versions() const { return versions_; }

  // A second call with the key of a job in flight waits for the first.
  JobResult run(std::initializer_list<std::string_view> kind_and_inputs, const std::function<JobResult()>& work);

 private:
  Store* store_;
  Versions versions_;
  std::string software_;
  std::string circumstances_;
  std::set<std::string> in_flight_;
  std::mutex mutex_;
  std::condition_variable finished_;
};

}  // namespace kettlecorn
