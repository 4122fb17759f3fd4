// One worker's attempt to trace a task and run Inductor on it.
#pragma once

#include <string>

#include "inductor/trace.hpp"
#include "judge/options.hpp"
#include "syntax/parser.hpp"
#include "util/clock.hpp"
#include "worker/pool.hpp"

namespace kettlecorn::inductor {

struct Lowered {
  Trace trace;
  syntax::Tree module;  // Inductor's, less the comments that name temporary files
};

// A task's model, as it is to be run.
struct TaskSetup {
  std::string source;
  std::string entry_point;
  Precision precision = Precision::Fp32;
  Mode mode = Mode::Eval;
  bool allows_tf32 = true;
};

class Lowering {
 public:
  Lowering(Worker worker, Parser& parser, TaskSetup task, double timeout_seconds);

  // Call it once.
  Outcome<Lowered> run(Generality most, LeastBatch least);
  // What the outcome holds for: less than was asked for if the task leaves no room for more.
  Generality generality() const { return generality_; }

 private:
  using SizesToTry = std::vector<std::vector<Shape>>;  // for each axis of each input; empty for fixed sizes

  double seconds_left() const;
  CallResult<Trace> call_trace(const SizesToTry& trials, bool other_mode);
  Outcome<Trace> trace(const SizesToTry& trials);
  Outcome<Trace> trace_with_symbols(const Trace& fixed, const SizesToTry& trials);
  // Whether the call that gave `trace` is any different in the other mode. It replaces the worker's last trace.
  bool depends_on_mode(const SizesToTry& trials, const Trace& trace);
  Outcome<Lowered> generate(Trace trace, LeastBatch least);

  Worker worker_;
  Parser* parser_;
  TaskSetup task_;
  double timeout_seconds_;
  Stopwatch watch_;
  Generality generality_ = Generality::Fixed;
};

}  // namespace kettlecorn::inductor
