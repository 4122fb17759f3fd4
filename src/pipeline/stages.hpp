#pragma once

#include <mutex>
#include <optional>

#include "compile/compiler.hpp"
#include "mine/miner.hpp"
#include "pipeline/intake.hpp"
#include "pipeline/run.hpp"

namespace kettlecorn {

// Takes a class through mining, compiling and verifying, each a job in the store. Thread-safe.
class Stages {
 public:
  Stages(Run& run, const RunOptions& options, Parser& parser) : run_(&run), options_(options), parser_(&parser) {}

  // Fills in the record as far as the class gets. Returns whether the store had all of that already.
  bool process(Work& work);

 private:
  // Starts the compiler and the judge in the background. A run that has all it needs in the store never does.
  void warm_up();
  std::optional<Task> make_task(Work& work, bool& reused);
  // Compiles, and judges at the task's shapes and at a second one. Returns Fixed if nothing less general is left to
  // try, and otherwise the generality of this pair.
  compile::Generality make_pair(const Task& task, compile::Generality most, ClassRecord& record, bool& reused);
  // The most general pair that is verified and pure, or else the most general that is verified.
  void make_best_pair(const Task& task, ClassRecord& record, bool& reused);

  Run* run_;
  RunOptions options_;
  Parser* parser_;
  std::once_flag warm_;
  std::once_flag mining_;
  std::optional<Miner> miner_;
  std::optional<Compiler> compiler_;
};

}  // namespace kettlecorn
