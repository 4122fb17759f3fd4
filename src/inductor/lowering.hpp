// One worker's attempt to trace a task and run Inductor on it.
#pragma once

#include <chrono>
#include <string>

#include "inductor/trace.hpp"
#include "judge/options.hpp"
#include "worker/pool.hpp"

namespace kettlecorn::inductor {

struct Lowered {
  Trace trace;
  std::string module;  // Inductor's, less the comments that name temporary files
};

// A task's model, as it is to be run.
struct TaskSetup {
  std::string source;
  std::string entry_point;
  Precision precision = Precision::Fp32;
  Mode mode = Mode::Eval;
};

class Lowering {
 public:
  Lowering(Worker worker, TaskSetup task, double timeout_seconds);

  // Call it once.
  Outcome<Lowered> run(Generality most, LeastBatch least);
  // What the outcome holds for: less than was asked for if the task leaves no room for more.
  Generality generality() const { return generality_; }

 private:
  Reply call(std::string_view method, const Json& arguments);
  Reply call_trace(const Json& trials, bool other_mode);
  Outcome<Trace> trace(const Json& trials, Json& reply);
  Outcome<Trace> trace_with_symbols(const Trace& fixed, const Json& fixed_reply, Json& trials, Json& reply);
  // Whether the call that gave `reply` is any different in the other mode. It takes the place of the worker's last
  // trace.
  bool depends_on_mode(const Json& trials, const Json& reply);
  Outcome<Lowered> generate(Trace trace, LeastBatch least);

  Worker worker_;
  TaskSetup task_;
  double timeout_seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Generality generality_ = Generality::Fixed;
};

}  // namespace kettlecorn::inductor
