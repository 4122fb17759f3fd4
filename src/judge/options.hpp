#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

#include "util/names.hpp"

namespace kettlecorn {

enum class Device { Auto, Cpu, Cuda };
inline constexpr auto kDevices = names_of<Device>("auto", "cpu", "cuda");
constexpr auto& enum_names(Device) { return kDevices; }

enum class Rules { None, Mixed, Strict };
inline constexpr auto kRules = names_of<Rules>("none", "mixed", "strict");

enum class Precision { Fp32, Fp16, Bf16 };
inline constexpr auto kPrecisions = names_of<Precision>("fp32", "fp16", "bf16");
constexpr auto& enum_names(Precision) { return kPrecisions; }

enum class Mode { Eval, Train };
inline constexpr auto kModes = names_of<Mode>("eval", "train");
constexpr auto& enum_names(Mode) { return kModes; }

enum class Baseline { Eager, Compile };
inline constexpr auto kBaselines = names_of<Baseline>("eager", "compile");

// One trial for each variation of the inputs.
constexpr int kDefaultTrials = 12;

struct JudgeOptions {
  Device device = Device::Auto;
  Rules rules = Rules::Mixed;
  Precision precision = Precision::Fp32;
  Mode mode = Mode::Eval;
  bool backward = false;  // gradients are compared too, and timed
  Baseline baseline = Baseline::Eager;
  double tolerance = 1e-2;
  bool allow_lower_precision = false;
  bool timing = true;            // on a GPU only
  bool profile = false;          // say of each kernel of a correct candidate what limits it
  bool target_check = false;     // on the CPU, also compile each kernel for the target GPU
  double executor_seconds = 10;  // on a GPU, the time for the executor's memory checks; 0 leaves them out
  bool shrink = true;            // shrink a task that is beyond the device's budget
  bool shrinks_further = false;  // on the CPU, to about the size of a mined task
  double timeout_seconds = 120;  // for one candidate's calls in one workload, not counting waits for a GPU
  uint64_t seed = 0;             // each task's seeds are derived from this and the task
  double gpu_hold_seconds = 10;  // how long a candidate for a small task may hold a GPU at a stretch; 0 sets no limit
  int warm_tasks = 2;            // how many references that are not in use stay alive on each device
  std::stop_token stop;          // a stop request kills the candidate's workers

  // These apply to multi-rank tasks only.
  int ranks = 0;      // 0: one for each GPU, and at least 2
  std::string shape;  // such as "1024,1024"; if empty, the task's own
  int trials = kDefaultTrials;
  bool precision_given = false;  // otherwise a task that takes a `dtype` chooses its own
};

// Every option that can change a verdict: for keys in a store.
std::string fingerprint(const JudgeOptions& options);

}  // namespace kettlecorn
