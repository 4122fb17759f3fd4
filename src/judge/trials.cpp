#include "judge/trials.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "util/hash.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

struct Inputs {
  const char* name;
  Variation variation;
  double size;
};

constexpr std::array kInputs = {
    Inputs{"the task's own inputs", Variation::Own, 0},
    Inputs{"a second draw of the task's inputs, written into the same tensors", Variation::Own, 0},
    Inputs{"negated inputs", Variation::Scale, -1},
    Inputs{"signed inputs", Variation::Spread, 1},
    Inputs{"signed inputs up to 32", Variation::Spread, 32},
    Inputs{"inputs of zeros", Variation::Fill, 0},
    Inputs{"constant inputs", Variation::Fill, 0.7311},
    Inputs{"inputs with a few large values", Variation::Spikes, 128},
    Inputs{"inputs with a mean far above zero", Variation::Shifted, 10},
    Inputs{"inputs with a mean far below zero", Variation::Shifted, -10},
    Inputs{"inputs that rise along every axis", Variation::Sorted, 0},
    Inputs{"inputs whose integers mostly have one value", Variation::Skewed, 0},
};
static_assert(kInputs.size() == kDefaultTrials);

// A 16-bit task that is further than this share from itself in float32 computes something else there.
constexpr double kMostWideningError = 0.25;
// A gradient below this share of the largest is measured against that share, since it may be a sum that cancels.
constexpr double kLeastGradient = 1e-4;
constexpr double kFp16Roundoff = 0x1p-11;
constexpr int kLeastPreciseTrials = 2;

// For an output that is nearly zero in one trial, errors are measured against this share of its size in the first.
double scale_floor(const Trial& trial) {
  // A norm turns a constant into zero, and magnifies whatever rounding left of it.
  if (trial.variation == Variation::Fill) return 0.1;
  // Far below zero an activation leaves only its tail, where approximations of it differ.
  return trial.variation == Variation::Shifted && trial.size < 0 ? 0.5 : 1e-3;
}

bool is_like_own(const Trial& trial) {
  return !trial.few_changed && (trial.variation == Variation::Own || trial.variation == Variation::Scale ||
                                trial.variation == Variation::Spread || trial.variation == Variation::Spikes);
}

template <class Get>
auto of_rank(const Trial& trial, int rank, const Get& get) {
  std::vector<decltype(get(Trial::Output()))> values;
  for (const Trial::Output& output : trial.outputs) {
    if (output.rank == rank) values.push_back(get(output));
  }
  return values;
}

class Planner {
 public:
  Planner(ReferenceProbe& reference, const TrialSettings& settings) : reference_(reference), settings_(settings) {}

  // The trials on values like the task's own in which each element is held to its tolerance.
  int64_t precise_trials() const {
    return std::ranges::count_if(plan_.trials, [](const Trial& one) { return is_like_own(one) && one.is_precise; });
  }

  TrialPlan run() {
    if (MaybeFinding problem = add_trials()) return {.problem = std::move(problem), .settings = settings_};
    plan_.settings = settings_;
    return plan_;
  }

  // Gives a trial its outputs, with their allowances.
  MaybeFinding measure(Trial& trial) {
    if (auto finding = summarise(trial)) return finding;
    if (settings_.depth == Depth::OneCall) return std::nullopt;
    if (defers_noise(trial)) return set_allowances(trial, std::vector<Noise>(trial.outputs.size()));
    if (auto finding = trial.index == 0 ? check_repeatable(trial) : std::nullopt) return finding;
    return allow_for_noise(trial, 0);
  }

  MaybeFinding allow_for_noise(Trial& trial, int draws) {
    std::vector<Noise> noise = measure_noise(trial);
    for (int draw = 1; draw <= draws; ++draw) {
      std::vector<Noise> drawn(noise.size());
      add_noise(drawn, settings_.roundoff > 0 && settings_.float32_fits ? Rerun::Float32 : rounded(), trial, draw);
      for (size_t i = 0; i < noise.size(); ++i) noise[i].include(drawn[i]);
    }
    trial.is_measured = true;
    trial.is_precise = is_precise(noise, trial);
    return set_allowances(trial, noise);
  }

  MaybeFinding summarise(Trial& trial) {
    const CallResult<TrialSummary> reply = reference_.summarise(trial);
    Finding outside_domain = {Reason::TaskError, "they are outside the reference's domain"};
    // An assertion on the GPU does not say what it was about.
    if (reply.failure && !trial.is_own() && reply.failure->type == "AcceleratorError") return outside_domain;
    if (reply.failure) return task_failure(*reply.failure);
    const TrialSummary& summary = reply.value();
    plan_.input_bytes = std::max(plan_.input_bytes, summary.input_bytes);
    plan_.output_bytes = std::max(plan_.output_bytes, summary.output_bytes);
    if (summary.collides) return Finding{Reason::TaskError, "the reference would write twice to one place"};
    if (trial.index == 0) {
      first_ = summary;
      plan_.changed_inputs = summary.changed_inputs;
      plan_.is_random = summary.is_random;
      settings_.roundoff = summary.roundoff;
      settings_.float32_fits = !summary.is_random;  // it would draw other numbers in another type
    }
    trial.outputs.clear();
    double largest_gradient = 0;
    for (const OutputSummary& output : summary.outputs) {
      if (output.node.is_gradient) largest_gradient = std::max(largest_gradient, output.rms);
    }
    for (size_t i = 0; i < summary.outputs.size(); ++i) {
      const OutputSummary& output = summary.outputs[i];
      const OutputSummary first = i < first_.outputs.size() ? first_.outputs[i] : OutputSummary();
      if (!trial.is_own() && output.not_finite > first.not_finite) return outside_domain;
      const bool is_gradient = output.node.is_gradient;
      const double scale =
          std::max({output.rms, scale_floor(trial) * first.rms, is_gradient ? kLeastGradient * largest_gradient : 0});
      trial.outputs.push_back(
          {.rank = output.rank,
           .size = static_cast<int64_t>(element_count(output.node.shape.value_or(Shape()))),
           .allowance = {.scale = scale},
           .node = output.node,
           .rms = output.rms,
           .scale = scale,
           .change_rms = output.change_rms,
           .contrast_rms = summary.contrast && !is_gradient ? summary.contrast->at(i).error_rms : 0});
    }
    contrast_ = summary.contrast;
    output_varies_ |= !summary.contrast;  // its shapes do
    return std::nullopt;
  }

 private:
  MaybeFinding add_trials() {
    for (int index = 0; index < std::max(settings_.count, 2); ++index) {
      const Trial trial = trial_at(index);
      if (!is_wanted(trial)) continue;
      if (auto problem = add(trial, plan_.trials.size())) return problem;
      if (settings_.depth == Depth::OneCall) return std::nullopt;
    }
    if (settings_.depth != Depth::Whole) return std::nullopt;
    if (!output_varies_) {
      return Finding{Reason::ConstantOutput, "its output is the same, within the tolerance, on every input"};
    }
    if (settings_.count >= kDefaultTrials && first_.can_vary) {
      const size_t place = find_last_precise();
      Trial trial = plan_.trials.at(place);
      trial.is_measured = trial.is_precise = false;
      trial.name = "the tensors of the call before, with a few of their values changed";
      trial.refill = trial.few_changed = true;
      if (auto problem = add(trial, place + 1)) return problem;
    }
    // The first trial has nothing before it to be contrasted with, so it takes the second's limits.
    std::vector<Trial::Output>& first = plan_.trials[0].outputs;
    const std::vector<Trial::Output>& second = plan_.trials[1].outputs;
    for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
      first[i].allowance.contrast_limit = second[i].allowance.contrast_limit;
      first[i].contrast_rms = second[i].contrast_rms;
    }
    return std::nullopt;
  }

  // An allowance with no noise in it is the strictest.
  bool defers_noise(const Trial& trial) const {
    if (settings_.depth != Depth::Whole) return true;
    return settings_.may_defer_noise && !trial.is_own() && output_varies_ && precise_trials() >= kLeastPreciseTrials;
  }

  // Its values are the largest, so a few changes show best there.
  size_t find_last_precise() {
    size_t place = plan_.trials.size() - 1;
    for (; place > 1; --place) {
      Trial& trial = plan_.trials[place];
      if (!is_like_own(trial)) continue;
      if (!trial.is_measured) allow_for_noise(trial, 0);
      if (trial.is_precise) break;
    }
    return place;
  }

  bool is_wanted(const Trial& trial) const {
    if (settings_.depth == Depth::Brief && trial.index > 0 && trial.variation != Variation::Spikes) return false;
    const bool shows_sizes = trial.variation == Variation::Spikes || trial.variation == Variation::Shifted ||
                             trial.variation == Variation::Skewed || (trial.is_own() && !first_.can_vary);
    if (settings_.depth == Depth::Sizes && trial.index > 0 && !shows_sizes) return false;
    if (settings_.skipped.contains(trial.index)) return false;
    return trial.is_own() || (trial.variation == Variation::Skewed ? first_.draws_integers : first_.can_vary);
  }

  // Measures a trial and inserts it at `place`, or skips it if it is a variation that the task cannot take.
  MaybeFinding add(Trial trial, size_t place) {
    MaybeFinding finding = measure(trial);
    if (finding && (trial.is_own() || finding->accident || status_of(finding->reason) != Status::BadTask)) {
      return finding;
    }
    if (finding) {
      note(fmt::format("skipped {}: {}", trial.name, finding->message));
      if (!trial.few_changed) settings_.skipped.insert(trial.index);
    } else {
      plan_.trials.insert(plan_.trials.begin() + static_cast<std::ptrdiff_t>(place), trial);
    }
    return std::nullopt;
  }

  // Several ranks may give the same one.
  void note(const std::string& text) {
    if (std::ranges::count(plan_.notes, text) == 0) plan_.notes.push_back(text);
  }

  Trial trial_at(int index) const {
    const bool is_listed = index < std::ssize(kInputs);
    const Inputs& inputs = kInputs.at(is_listed ? index : 0);
    const std::string name =
        is_listed ? inputs.name : fmt::format("the task's inputs, as drawn for trial {}", index + 1);
    return {.name = name,
            .variation = inputs.variation,
            .size = size_of(inputs),
            .seed = hash64(name, settings_.seed) >> 1,
            .cache = settings_.cache,
            .index = index,
            .refill = index == 1,
            // In other variations a member may be small because it has saturated.
            .by_member = inputs.variation == Variation::Own || inputs.variation == Variation::Scale};
  }

  double size_of(const Inputs& inputs) const {
    // Around a larger mean, too few bits would be left for the spread.
    if (inputs.variation == Variation::Shifted && settings_.roundoff > 0) {
      return std::copysign(settings_.roundoff > kFp16Roundoff ? 3 : 4, inputs.size);
    }
    if (inputs.variation != Variation::Spikes) return inputs.size;
    // In a long reduction the large values must weigh about as much as all the others, or summing half would pass.
    double outputs = 1;
    for (const OutputSummary& output : first_.outputs) {
      if (!output.node.is_gradient) outputs += element_count(output.node.shape.value_or(Shape()));
    }
    const double size = std::max(inputs.size, 0.02 * plan_.input_bytes / sizeof(float) / outputs);
    return settings_.roundoff == kFp16Roundoff ? std::min(size, 200.0) : size;
  }

  AllowanceTerms terms_for(const Trial& trial) const {
    // At 16 bits any task that routes has ties, and would be left with its own inputs alone.
    const bool is_mild = trial.variation == Variation::Scale || trial.variation == Variation::Skewed ||
                         (trial.variation == Variation::Spread && trial.size <= 1);
    return {.tolerance = settings_.tolerance,
            .roundoff = settings_.roundoff,
            .tf32 = settings_.tf32,
            .has_products = settings_.has_products,
            .own_inputs = trial.is_own() || (is_mild && settings_.roundoff > 0),
            .constant_inputs = trial.variation == Variation::Fill,
            .input_mean = trial.variation == Variation::Shifted ? trial.size : 0};
  }

  MaybeFinding check_repeatable(const Trial& trial) {
    const CallResult<Distances> reply = reference_.rerun(Rerun::Same, trial, terms_for(trial).element_tolerance(), 0);
    if (reply.failure) return task_failure(*reply.failure);
    const Distances& distances = reply.value();
    bool is_same = distances.has_value();
    // Atomic sums may leave other rounding errors in a gradient each time, and that is all that some gradients are.
    for (size_t i = 0; is_same && i < distances->size(); ++i)
      is_same = distances->at(i).beyond == 0 || trial.outputs[i].node.is_gradient;
    if (is_same) return std::nullopt;
    return Finding{Reason::NotRepeatable,
                   "its output differs between two runs with the same seed and inputs, or depends on earlier calls"};
  }

  // False if the reference fails, or gives other shapes.
  bool add_noise(std::vector<Noise>& noise, Rerun way, const Trial& trial, int draw = 0) {
    const CallResult<Distances> reply = reference_.rerun(way, trial, Noise::kLimit, draw);
    const Distances distances = reply.failure ? std::nullopt : reply.value();
    for (size_t i = 0; distances && i < noise.size(); ++i) noise[i].add(distances->at(i));
    return distances.has_value();
  }

  Rerun rounded() const { return settings_.tf32 ? Rerun::RoundedTf32 : Rerun::Rounded; }

  // Whether it holds for the noise of each output but the gradients, which may be nothing else.
  template <class Test>
  static bool all_results(const std::vector<Noise>& noise, const Trial& trial, const Test& holds) {
    for (size_t i = 0; i < noise.size(); ++i) {
      if (!trial.outputs[i].node.is_gradient && !holds(noise[i], trial.outputs[i])) return false;
    }
    return true;
  }

  static bool is_precise(const std::vector<Noise>& noise, const Trial& trial) {
    return all_results(noise, trial, [](const Noise& one, const Trial::Output&) { return one.is_small(); });
  }

  static bool is_same_in_float32(const std::vector<Noise>& noise, const Trial& trial) {
    return all_results(noise, trial, [](const Noise& one, const Trial::Output& output) {
      return !output.node.is_float() || one.rms / 2 <= kMostWideningError * output.scale;
    });
  }

  std::vector<Noise> measure_noise(const Trial& trial) {
    const std::vector<Noise> none(trial.outputs.size());
    std::vector<Noise> noise = none;
    if (settings_.roundoff > 0 && settings_.float32_fits) {
      const bool measured = add_noise(noise, Rerun::Float32, trial);
      if (measured && (trial.index != 0 || is_same_in_float32(noise, trial))) return noise;
      if (trial.index == 0) settings_.float32_fits = false;
      noise = none;
    }
    // Many tasks name float32 somewhere and cannot run in float64, and some draw other random numbers in it.
    if (settings_.roundoff == 0 && settings_.float64_fits) {
      settings_.float64_fits = add_noise(noise, Rerun::Float64, trial);
      if (trial.index == 0 && !is_precise(noise, trial)) {
        settings_.float64_fits = false;
        noise = none;
      }
    }
    if (!add_noise(noise, rounded(), trial) && !trial.is_own()) {
      noise.assign(noise.size(), {.ratio = INFINITY, .rare = false});
    }
    return noise;
  }

  MaybeFinding set_allowances(Trial& trial, const std::vector<Noise>& noise) {
    AllowanceTerms terms = terms_for(trial);
    for (size_t i = 0; i < noise.size(); ++i) {
      Trial::Output& output = trial.outputs[i];
      const bool is_float = output.node.is_float();
      terms.is_gradient = output.node.is_gradient;
      terms.gradient_rms = output.rms;
      // Where rows are nearly equal, flash attention's backward pass subtracts two products that were rounded apart.
      const bool are_rows_alike = trial.variation == Variation::Sorted || trial.variation == Variation::Shifted;
      const bool cancels =
          terms.is_gradient && are_rows_alike && terms.has_products && (terms.tf32 || terms.roundoff > 0);
      const std::optional<Allowance> allowed = cancels ? std::nullopt : allow(is_float, output.scale, noise[i], terms);
      if (!allowed && trial.is_own()) return Finding{Reason::IllConditioned, "ties or rounding decide its output"};
      output.allowance = allowed.value_or(allow_any_finite(is_float, output.scale));
      if (!allowed) {
        note(fmt::format("on {}, ties or rounding decide {}, so it need only be finite", trial.name,
                         output.node.is_gradient ? "a gradient" : output.node.path));
        continue;
      }
      if (is_float && output.change_rms > 0 && !terms.constant_inputs) {
        output.allowance.change_limit = limit_for_change(output.change_rms, noise[i]);
      }
      if (output.contrast_rms > 0) {
        output.allowance.contrast_limit = limit_for_contrast(output.contrast_rms, output.scale, noise[i], terms);
        output_varies_ |= contrast_ && output.allowance.excess(contrast_->at(i)) != Allowance::Excess::None;
      }
    }
    return std::nullopt;
  }

  ReferenceProbe& reference_;
  TrialSettings settings_;
  TrialPlan plan_;
  TrialSummary first_;
  Distances contrast_;  // of the trial that was summarised last
  bool output_varies_ = false;
};

}  // namespace

std::vector<Allowance> Trial::allowances(int rank) const {
  return of_rank(*this, rank, [](const Output& output) { return output.allowance; });
}

std::vector<double> Trial::scales(int rank) const {
  return of_rank(*this, rank, [](const Output& output) { return output.allowance.scale; });
}

std::vector<int64_t> Trial::output_sizes(int rank) const {
  return of_rank(*this, rank, [](const Output& output) { return output.size; });
}

Trial own_trial(uint64_t seed) { return {.name = "fresh inputs", .seed = seed >> 1}; }

void TrialSummary::add(const TrialSummary& other, int rank) {
  for (const OutputSummary& output : other.outputs) outputs.emplace_back(output).rank = rank;
  append(contrast, other.contrast);
  changed_inputs.insert(changed_inputs.end(), other.changed_inputs.begin(), other.changed_inputs.end());
  can_vary |= other.can_vary;
  draws_integers |= other.draws_integers;
  is_random |= other.is_random;
  collides |= other.collides;
  roundoff = std::max(roundoff, other.roundoff);
  input_bytes = std::max(input_bytes, other.input_bytes);
  output_bytes = std::max(output_bytes, other.output_bytes);
}

TrialPlan plan_trials(ReferenceProbe& reference, const TrialSettings& settings) {
  TrialSettings with_tf32 = settings;
  with_tf32.tf32 = settings.has_products && settings.may_allow_tf32;
  Planner planner(reference, with_tf32);
  TrialPlan plan = planner.run();
  const bool decided = plan.problem && plan.problem->reason != Reason::ConstantOutput;
  const bool allows_tf32 = with_tf32.tf32 && plan.settings.roundoff == 0 && settings.depth == Depth::Whole;
  if (decided || !allows_tf32 || planner.precise_trials() >= kLeastPreciseTrials) return plan;
  plan = Planner(reference, settings).run();
  plan.settings.may_allow_tf32 = false;
  plan.notes.emplace_back("TF32 changes this task's output too much to be allowed for");
  return plan;
}

std::variant<Trial, Finding> measure_allowances(ReferenceProbe& reference, const TrialSettings& planned, Trial trial,
                                                int draws) {
  Planner planner(reference, planned);
  MaybeFinding finding = trial.index < 0 ? planner.summarise(trial) : std::nullopt;
  if (!finding) finding = planner.allow_for_noise(trial, draws);
  if (finding) return *finding;
  return trial;
}

Finding task_failure(const Failure& failure) {
  const std::string what = shorten(one_line(failure.describe()), 600);
  if (failure.kind == Failure::Kind::Timeout || failure.kind == Failure::Kind::Memory ||
      failure.gpu_error == GpuError::OutOfMemory) {
    return {Reason::TaskTooLarge, "the reference is too much for this device: " + what};
  }
  int line = 0;
  for (const Frame& frame : failure.frames) {
    if (frame.file.ends_with("/task.py")) line = frame.line;
  }
  return {Reason::TaskError,
          fmt::format("the task failed{}: {}", line > 0 ? fmt::format(" on line {}", line) : "", what),
          failure.accident};
}

}  // namespace kettlecorn
