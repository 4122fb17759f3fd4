#pragma once

#include <set>
#include <string>
#include <variant>
#include <vector>

#include "judge/comparison.hpp"
#include "judge/options.hpp"
#include "worker/worker.hpp"

namespace kettlecorn {

// How a trial's inputs are made from the task's own: see worker/judge/variations.py.
enum class Variation { Own, Scale, Spread, Fill, Spikes, Shifted, Sorted, Skewed };
inline constexpr auto kVariations =
    names_of<Variation>("own", "scale", "spread", "fill", "spikes", "shifted", "sorted", "skewed");
constexpr auto& enum_names(Variation) { return kVariations; }

// One set of inputs, and the error allowed in each output for it.
struct Trial {
  struct Output {
    int rank = 0;
    int64_t size = 0;
    Allowance allowance;
    // What the allowance is made from, with the rounding error.
    OutputNode node;
    double rms = 0;
    double scale = 0;
    double change_rms = 0;
    double contrast_rms = 0;
  };

  std::string name;  // reads after "on"
  Variation variation = Variation::Own;
  double size = 0;  // the variation's parameter
  uint64_t seed = 0;
  bool cache = false;        // the reference's workers may keep its inputs and outputs
  int index = -1;            // among the variations; -1 for a trial that was not planned
  bool refill = false;       // the candidate gets the tensors of its last call again, with these values
  bool few_changed = false;  // from the trial before it, which has the same seed
  bool by_member = false;    // the small members of a batch are compared on their own
  bool is_measured = false;  // its allowances include the reference's rounding error on these very inputs
  bool is_precise = false;   // and that is small enough to hold each element to a tolerance
  std::vector<Output> outputs;
  KC_FIELDS(variation, size, seed, cache, index, refill, few_changed, by_member)

  // As the task draws them.
  bool is_own() const { return variation == Variation::Own && !few_changed; }
  // Of one rank's outputs.
  std::vector<Allowance> allowances(int rank) const;
  std::vector<double> scales(int rank) const;
  std::vector<int64_t> output_sizes(int rank) const;
};

// The task's own inputs, drawn from `seed`.
Trial own_trial(uint64_t seed);

struct OutputSummary {
  OutputNode node;
  double rms = 0;  // of its finite elements
  int64_t not_finite = 0;
  double change_rms = 0;  // of an input that the call writes to
  int rank = 0;
  KC_FIELDS(node, rms, not_finite, change_rms)
};

// What the reference gives for a trial. With several ranks, their outputs follow one another.
struct TrialSummary {
  std::vector<OutputSummary> outputs;
  Distances contrast;  // with the first trial's outputs
  std::vector<int> changed_inputs;
  bool can_vary = false;  // it has inputs of floats
  bool draws_integers = false;
  bool is_random = false;
  bool collides = false;   // a scatter writes twice to one place
  double roundoff = 0;     // of its 16-bit floats; 0 if it has none
  double input_bytes = 0;  // the most on any rank
  double output_bytes = 0;
  KC_FIELDS(outputs, contrast, changed_inputs, can_vary, draws_integers, is_random, collides, roundoff, input_bytes,
            output_bytes)

  void add(const TrialSummary& other, int rank);
};

// Ways to run a trial again, which should change its outputs only by rounding: see worker/judge/noise.py.
enum class Rerun { Same, Rounded, RoundedTf32, Float64, Float32 };
inline constexpr auto kReruns = names_of<Rerun>("same", "rounded", "rounded_tf32", "float64", "float32");
constexpr auto& enum_names(Rerun) { return kReruns; }

// What planning needs from a reference.
class ReferenceProbe {
 public:
  virtual ~ReferenceProbe() = default;
  virtual CallResult<TrialSummary> summarise(const Trial& trial) = 0;
  // How far the outputs move. Elements whose ratio is above `limit` are counted. Each `draw` has other errors.
  virtual CallResult<Distances> rerun(Rerun way, const Trial& trial, double limit, int draw) = 0;
};

// How thoroughly a task is analysed.
enum class Depth {
  OneCall,  // for a run that looks only for faults
  Brief,    // the task's own inputs and those with large values, for a run at one more size
  Sizes,    // the inputs that show a wrong mask or loop. Rounding is measured only for a candidate that fails without
  Whole,
};

struct TrialSettings {
  uint64_t seed = 0;
  double tolerance = 0;
  bool has_products = false;
  bool float64_fits = false;
  Depth depth = Depth::Whole;
  int count = kDefaultTrials;  // the first of the variations, or all of them and more draws
  bool cache = true;
  std::set<int> skipped;  // the variations that the task could not take at other sizes
  bool may_allow_tf32 = true;
  // Where rounding says nothing more about the task, it is measured only for a candidate that fails without it.
  bool may_defer_noise = false;

  // The planner sets these.
  bool tf32 = false;
  double roundoff = 0;       // of the task's 16-bit floats; 0 if it has none
  bool float32_fits = true;  // such a task means the same in float32
};

struct TrialPlan {
  MaybeFinding problem;       // why the task cannot be scored
  std::vector<Trial> trials;  // the task's own inputs come first, twice
  std::vector<int> changed_inputs;
  bool is_random = false;  // the reference draws random numbers
  double input_bytes = 0;  // the most in any trial
  double output_bytes = 0;
  std::vector<std::string> notes;
  TrialSettings settings;  // with what was found, for the task's other workloads
};

// Runs the reference on each variation of its inputs, and keeps those that can test a candidate.
TrialPlan plan_trials(ReferenceProbe& reference, const TrialSettings& settings);

// The trial with allowances of its own, from the largest errors in one run and `draws` more; or why there are none.
std::variant<Trial, Finding> measure_allowances(ReferenceProbe& reference, const TrialSettings& planned, Trial trial,
                                                int draws);

// What a failure of the task's own code means.
Finding task_failure(const Failure& failure);

}  // namespace kettlecorn
