// Turns a task into a standalone Triton candidate, with Inductor and without a GPU.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "inductor/lowering.hpp"
#include "inductor/sizes.hpp"
#include "judge/options.hpp"
#include "spec/drop.hpp"
#include "spec/task.hpp"
#include "tuning/tuning.hpp"

namespace kettlecorn {

struct Compiled {
  std::string triton_code;           // the candidate, which no judge has seen yet
  std::string original_triton_code;  // Inductor's module, less the comments that name temporary files
  std::vector<std::string> ops;      // the ATen operators that the task computes with, such as "aten.addmm", sorted
  inductor::Generality generality = inductor::Generality::Fixed;
  bool uses_tf32 = false;
  bool variable_batch = false;
  // Unless it is fixed, the task with another value for every size that the candidate accepts as variable.
  std::string second_task;
  // If it accepts a batch of 1, the task with that.
  std::string single_task;
};

// Thread-safe. The same task gives the same text on every machine that has the same torch.
class Compiler {
 public:
  // Its candidates are for models as the judge prepares them in this mode.
  Compiler(const WorkerSettings& settings, Parser& parser, Mode mode = Mode::Eval);

  // The most general candidate that can be written, up to `most`. Each generality that is tried has the whole time.
  // With `measure`, its launches are the quickest of several.
  Outcome<Compiled> compile(const Task& task, double timeout_seconds,
                            inductor::Generality most = inductor::Generality::Fixed,
                            inductor::LeastBatch least = inductor::LeastBatch::Two, const Measure& measure = {},
                            bool allows_tf32 = true, Precision precision = Precision::Fp32);

 private:
  Outcome<inductor::Lowered> lower(inductor::TaskSetup task, double timeout_seconds, inductor::Generality& generality,
                                   inductor::LeastBatch least);
  Outcome<Compiled> write(const syntax::Tree& task, const inductor::Lowered& lowered, const syntax::Tree& helpers,
                          inductor::Generality& generality, const Measure& measure);
  const syntax::Tree& helper_library();

  Pool pool_;
  Parser* parser_;
  Mode mode_;
  std::mutex mutex_;
  std::optional<syntax::Tree> helper_library_;
};

}  // namespace kettlecorn
