#pragma once

#include <mutex>
#include <set>
#include <string>

#include "build/generator.hpp"

namespace kettlecorn {

// Has the warm parents import the large, well-known packages that tasks name, so that each worker need not. Each is
// first tried in a sandbox, and is left to the workers if it starts a thread or patches torch. Thread-safe.
class Preloader {
 public:
  explicit Preloader(const GeneratorContext& context) : run_(context.run) {}

  void note(std::string_view source);

 private:
  bool is_new(const std::string& name);

  Run* run_;
  std::mutex mutex_;
  std::set<std::string> seen_;
  std::set<std::string> closed_;  // the top-level packages of which no more is tried
};

}  // namespace kettlecorn
