#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "build/generator.hpp"

namespace kettlecorn {

// Finds the large, well-known packages that code names, for warm parents to import so that each worker need not. Each
// is first tried in a sandbox, and is left to the workers if it starts a thread or patches torch. Thread-safe.
class Preloader {
 public:
  explicit Preloader(const GeneratorContext& context) : run_(context.run) {}

  // Does not wait for those that another thread is trying.
  std::vector<std::string> worth_importing(std::string_view source);

 private:
  bool is_new(const std::string& name);
  void try_import(const std::string& name);

  Run* run_;
  std::mutex mutex_;
  std::map<std::string, std::string> imports_;  // for each name that was seen, what to import, if anything
  std::set<std::string> closed_;                // the top-level packages of which no more is tried
};

}  // namespace kettlecorn
