#pragma once

#include <mutex>
#include <set>
#include <string>

#include "build/generator.hpp"

namespace kettlecorn {

// Has the warm parents import the large installed packages that tasks name, so that each worker need not. A package is
// first tried in a sandbox, and is left to the workers if it starts a thread or patches torch. Thread-safe.
class Preloader {
 public:
  explicit Preloader(const GeneratorContext& context) : run_(context.run), parser_(context.parser) {}

  void note(std::string_view source);

 private:
  bool is_new(const std::string& name);

  Run* run_;
  Parser* parser_;
  std::mutex mutex_;
  std::set<std::string> seen_;
  std::set<std::string> closed_ = {"torch", "numpy"};  // the top-level packages of which no more is tried
};

}  // namespace kettlecorn
