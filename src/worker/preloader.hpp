#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "worker/worker.hpp"

namespace kettlecorn {

// Has warm parents import the large, well-known packages that code names, so that each worker need not. Each is first
// tried in a sandbox, and is left to the workers if it starts a thread or patches torch. Thread-safe.
class Preloader {
 public:
  // `spawn` forks from a parent that `preload` reaches, so that a trial pays only for what is new.
  Preloader(std::function<Worker()> spawn, std::function<void(const std::string& name)> preload)
      : spawn_(std::move(spawn)), preload_(std::move(preload)) {}

  void note(std::string_view source);

 private:
  bool begin_trial(const std::string& name);

  std::function<Worker()> spawn_;
  std::function<void(const std::string&)> preload_;
  std::mutex mutex_;
  std::set<std::string> seen_;
  // Top-level packages: those of which no more is tried, and those on trial, whose other parts share most of the work.
  std::set<std::string> closed_;
};

// The dotted names that a file imports. A guess from its lines, since a wrong one costs only time.
std::vector<std::string> imported_names(std::string_view source);

}  // namespace kettlecorn
