// Kettlecorn's own generator of Triton candidates. It needs no GPU. docs/pairs.md describes it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "judge/options.hpp"
#include "spec/drop.hpp"
#include "spec/task.hpp"
#include "tuning/tuning.hpp"
#include "writer/techniques.hpp"

namespace kettlecorn {

class Parser;
class Worker;
struct WorkerSettings;

struct Written {
  std::string triton_code;            // the candidate, which no judge has seen yet
  std::vector<std::string> ops;       // the ATen operators that the task computes with, such as "aten.addmm", sorted
  std::vector<std::string> families;  // of its kernels
  std::string plan;                   // what its launchers compute and how, in a few sentences
  std::vector<Decision> decisions;
  bool uses_tf32 = false;
  // The task with other sizes of its inputs and other arguments for its constructor. Empty if none were found.
  std::string other_task;
  bool has_other_batch = false;  // the first size of its first input is among them
};

struct WriterOptions {
  Precision precision = Precision::Fp32;
  Mode mode = Mode::Eval;
  bool backward = false;
  bool allows_tf32 = true;
  bool is_large = false;  // the task must not be run on real tensors
  double timeout_seconds = 120;
  bool is_partial = false;  // what the writer lacks stays in PyTorch, and so does code that never ran
};

// Writes one task's pair again from its trace, without some techniques. It must not outlive its Writer.
using Variants = std::function<Outcome<Written>(const Techniques& left_out, bool allows_tf32)>;

// Thread-safe. The same task gives the same text on every machine.
class Writer {
 public:
  Writer(const WorkerSettings& settings, Parser& parser);
  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  // A drop says what the writer lacks. With `measure`, each kernel gets the quickest of several schedules.
  Outcome<Written> write(const Task& task, const WriterOptions& options, const Measure& measure = {});
  // The same in a worker from spawn(), which may have sized the task or traced its graph.
  Outcome<Written> write(Worker worker, const Task& task, const WriterOptions& options, const Measure& measure);
  Worker spawn();
  Outcome<Variants> variants(const Task& task, const WriterOptions& options);

 private:
  struct Shared;
  std::unique_ptr<Shared> shared_;
};

}  // namespace kettlecorn
