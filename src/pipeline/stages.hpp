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
  std::optional<Candidate> compile(const Task& task, ClassRecord& record, bool& reused);
  void verify(const Task& task, const Candidate& candidate, ClassRecord& record, bool& reused);

  Run* run_;
  RunOptions options_;
  Parser* parser_;
  std::once_flag warm_;
  std::once_flag mining_;
  std::optional<Miner> miner_;
  std::optional<Compiler> compiler_;
};

}  // namespace kettlecorn
