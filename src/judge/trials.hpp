#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "judge/comparison.hpp"
#include "judge/options.hpp"
#include "judge/shrink.hpp"
#include "worker/worker.hpp"

namespace kettlecorn {

// One set of inputs, and the error allowed in each output for it.
struct Trial {
  std::string name;  // reads after "on"
  std::string kind;  // of variation
  double size = 0;
  uint64_t seed = 0;
  bool keep = true;          // worth caching
  int index = -1;            // among the variations; -1 for a trial that was not planned
  bool refill = false;       // the candidate gets the tensors of its last call again, with these values
  bool few_changed = false;  // from the trial before it, which has the same seed
  std::vector<Allowance> allowances;
  std::vector<int64_t> output_sizes;

  // As the task draws them.
  bool is_own() const;
  Json to_json() const;
  std::vector<double> scales() const;
};

// The task's own inputs, drawn from `seed`.
Trial own_trial(uint64_t seed);

// How far a task is studied.
enum class Depth {
  OneCall,     // for a run that looks only for faults
  Brief,       // the task's own inputs and those with large values, for a run at one more size
  NoRounding,  // all trials, with nothing allowed for the reference's rounding
  Whole,
};

struct TrialSettings {
  uint64_t seed = 0;
  double tolerance = 0;
  bool has_products = false;
  bool float64_fits = false;
  Depth depth = Depth::Whole;
  std::set<std::string> fatal;  // variations to leave out
  int count = 0;                // of trials: the first of the variations, or all and more draws; 0 is each once

  // The planner settles these.
  bool tf32 = false;
  double roundoff = 0;       // of the task's 16-bit floats; 0 if it has none
  bool float32_fits = true;  // such a task means the same in float32
};

struct TrialPlan {
  Objection objection;        // the task cannot be scored
  std::vector<Trial> trials;  // the task's own inputs come first, twice
  std::vector<int> changed_inputs;
  double input_bytes = 0;  // the most in any trial
  double output_bytes = 0;
  std::vector<std::string> notes;
  // A variation that failed an assertion on the GPU, after which the worker is of no more use. Nothing else is set.
  std::string fatal;
  TrialSettings settings;
};

// Calls a method of the reference's worker.
using ReferenceCall = std::function<Reply(std::string_view method, const Json& arguments)>;

// Runs the reference on each variation of its inputs, and keeps those that say something about a candidate.
TrialPlan plan_trials(const ReferenceCall& call, const TrialSettings& settings);

// A trial that was not planned, with allowances of its own. Nothing if they cannot be found.
std::optional<Trial> with_own_allowances(const ReferenceCall& call, const TrialPlan& plan, Trial trial);

// What a failure of the task's own code means.
Finding task_failure(const Failure& failure);

}  // namespace kettlecorn
