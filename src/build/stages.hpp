#pragma once

#include <mutex>
#include <optional>

#include "build/scanner.hpp"
#include "inductor/compiler.hpp"
#include "mine/miner.hpp"
#include "run/run.hpp"

namespace kettlecorn {

// A class that has been mined, or read.
struct Begun {
  ClassRecord record;
  std::optional<Task> task;  // without one, the record says why
  double effort = 0;         // as for Mined; 0 if it is not known
  bool ready_made = false;
  bool reused = true;  // the store had all that was needed so far
};

// Takes a class through mining, compiling and verifying, each a job in the store. Thread-safe.
class Stages {
 public:
  // Throws a UserError if it is to tune, and the run has no GPU.
  Stages(Run& run, const RunOptions& options, Parser& parser, bool tune);

  Begun begin(FoundClass work);
  // Fills in the record as far as the class gets.
  void finish(Begun& begun);

 private:
  // Starts the compiler and the judge in the background. A run that has all it needs in the store never does.
  void warm_up();
  // What is left to try after a pair has been judged.
  enum class Next { Nothing, LargerBatch, LessGeneral };
  // Judges at the task's shapes, with a batch of 1 if the pair accepts that, and at a second shape.
  Next verify(const Task& task, const Json& pair, bool timed, ClassRecord& record, bool& reused);
  // Compiles and verifies. Returns Fixed if nothing less general is left to try, and otherwise this pair's generality.
  inductor::Generality make_pair(const Task& task, inductor::Generality most, inductor::LeastBatch least,
                                 ClassRecord& record, bool& reused);
  // The most general pair that is verified and pure, or else the most general that is verified.
  void make_best_pair(const Task& task, ClassRecord& record, bool& reused);
  // Replaces a verified pair with one whose launches were measured, if that passes too. Either way the pair is timed.
  void tune(const Task& task, ClassRecord& record, bool& reused);

  Run* run_;
  RunOptions options_;
  Parser* parser_;
  bool tunes_;
  std::once_flag warm_;
  std::once_flag mining_;
  std::optional<Miner> miner_;
  std::optional<Compiler> compiler_;
};

}  // namespace kettlecorn
