// Turns a slice into a task by finding constructor arguments and inputs that run.
#pragma once

#include <memory>

#include "mine/slice.hpp"
#include "spec/drop.hpp"
#include "spec/task.hpp"
#include "spec/workload.hpp"
#include "syntax/parser.hpp"

namespace kettlecorn {

namespace mine {
class OuterPlans;
struct ProbeWorkers;
}  // namespace mine

struct Mined {
  Task task;
  double effort = 0;       // roughly how long it takes to compile and verify, as a number of floating-point operations
  std::vector<Size> real;  // the values that the repository itself gives the task's size globals, where it does
};

// Thread-safe. The trials for one class run in one sandboxed worker, and each outer model is traced in another.
class Miner {
 public:
  Miner(const WorkerSettings& settings, Parser& parser);
  ~Miner();
  Miner(const Miner&) = delete;
  Miner& operator=(const Miner&) = delete;

  // The task's name and entry point are the class's name. The same slice always gives the same text.
  Outcome<Mined> make_task(const Slice& slice, double timeout_seconds);

 private:
  std::unique_ptr<mine::ProbeWorkers> workers_;
  std::unique_ptr<mine::OuterPlans> outer_plans_;
  Parser* parser_;
};

}  // namespace kettlecorn
