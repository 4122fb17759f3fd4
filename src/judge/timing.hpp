#pragma once

#include <variant>

#include "judge/session.hpp"

namespace kettlecorn {

// A baseline and a candidate that are ready to be timed: a worker each, or a group of ranks each.
class Match {
 public:
  struct Ground {
    Site& site;
    const TrialPlan& plan;
    SharedBaseline& baseline;
    double copied_bytes = 0;  // of weights, which a round may move besides the inputs and outputs
    double weight_bytes = 0;  // that a call must read
  };

  virtual ~Match() = default;

  virtual Ground ground() = 0;
  // Has the GPUs to itself for as long as the result lives. All but `traced_call` and `untraced_kernels` need that.
  virtual std::vector<std::unique_lock<Turn>> take_turns() = 0;
  virtual Json measure_gpu() = 0;
  // Both leave the trial's inputs for the candidate. The first returns the baseline's milliseconds.
  virtual double time_baseline(const Trial& trial) = 0;
  virtual void send_inputs(const Trial& trial) = 0;
  // Calls the candidate, and checks its conduct. `seconds` is what the call took on our own clock.
  virtual Objection time_call(CallReport& report, double& seconds) = 0;
  virtual Objection check_timed_outputs(const Trial& trial) = 0;
  virtual Objection traced_call(const Trial& trial) = 0;
  // Adds the kernels that timed calls launched, and no traced call did.
  virtual Objection untraced_kernels(std::vector<std::string>& names) = 0;
};

std::variant<Timing, Finding> play_rounds(Match& match, const JudgeOptions& options);

// Times a candidate that has passed its trials against the baseline, with the GPU to themselves. Each round has fresh
// inputs, and the candidate learns only afterwards whether its outputs are checked.
std::variant<Timing, Finding> time_candidate(Session& session, const JudgeOptions& options);

double median(std::vector<double> values);

// Fills in the medians and the interval of the speedup.
Timing summarise_rounds(const std::vector<double>& reference_ms, const std::vector<double>& candidate_ms);

}  // namespace kettlecorn
