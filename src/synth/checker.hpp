#pragma once

#include <mutex>
#include <optional>
#include <semaphore>

#include "dataset/graph.hpp"
#include "dataset/sketch.hpp"
#include "run/run.hpp"
#include "syntax/parser.hpp"
#include "synth/fault.hpp"
#include "synth/sampler.hpp"
#include "worker/pool.hpp"

namespace kettlecorn::synth {

struct Checked {
  std::optional<Rejection> rejection;
  // These are empty if it could not be traced.
  GraphHashes graph;
  GraphOperators operators;
  std::vector<int64_t> output_shape;  // the first output's
  std::optional<Sketch> text;
  std::string with_workloads;  // the task as it is written out
  bool reused = false;
  KC_FIELDS(rejection, graph, operators, output_shape, text, with_workloads)
};

// Traces a task at its full size, and runs it on the CPU, with a smaller batch if it is large. Each check is a job in
// the store. Thread-safe.
//
// Every worker is sandboxed. One that runs a model's code or a user's row serves that task alone. Tasks that are all
// our own text share workers, which is several times quicker.
class Checker {
 public:
  Checker(Run& run, const RunOptions& options, Parser& parser);

  // Also checks that the output has the shape that the sampler expects.
  Checked check(const SampledTask& task, TaskSize size = TaskSize::Small);
  // Also checks that its tensors suit the size.
  Checked check_untrusted(const std::string& source, TaskSize size);

 private:
  struct Wanted {
    TaskSize size;
    bool is_sampled;  // its tensors suit the size by construction
  };

  struct Shared {
    Worker worker;
    int served = 0;
  };

  Checked stored(const std::string& source, bool untrusted, Wanted size);
  Checked in_worker(const std::string& source, bool untrusted, Wanted size);
  Checked examine(Worker& worker, const std::string& source, Wanted size) const;
  std::unique_ptr<Shared> take_shared();

  Jobs* jobs_;
  Parser* parser_;
  Pool pool_;
  double timeout_seconds_;
  std::counting_semaphore<> worker_slots_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Shared>> idle_;
};

}  // namespace kettlecorn::synth
