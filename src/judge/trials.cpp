#include "judge/trials.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

struct Variation {
  const char* name;
  const char* kind;
  double size;
};

constexpr double kWide = 32;
constexpr std::array kVariations = {
    Variation{"the task's own inputs", "own", 0},
    Variation{"a second draw of the task's inputs, written into the same tensors", "own", 0},
    Variation{"negated inputs", "scale", -1},
    Variation{"signed inputs", "spread", 1},
    Variation{"signed inputs up to 32", "spread", kWide},
    Variation{"inputs of zeros", "fill", 0},
    Variation{"constant inputs", "fill", 0.7311},
    Variation{"inputs with a few large values", "spikes", 128},
    Variation{"inputs with a mean far above zero", "shifted", 10},
    Variation{"inputs with a mean far below zero", "shifted", -10},
    Variation{"inputs that rise along every axis", "sorted", 0},
    Variation{"inputs whose integers mostly have one value", "skewed", 0},
};
static_assert(kVariations.size() == kDefaultTrials);

// A 16-bit task that is further than this share from itself in float32 computes something else there.
constexpr double kMostWideningError = 0.25;
// A kernel may round to 16 bits a sum as large as the inputs' mean, and then subtract it. An element that nearly
// cancels, in a row with a large factor, is then off by this many roundings of the mean. The norm and bias hardly move.
constexpr double kRoundingsOfMean = 16;
constexpr double kFp16Roundoff = 0x1p-11;

struct Outline {
  std::vector<OutputNode> tensors;
  std::vector<double> rms;
  std::vector<double> special;
  std::vector<double> change_rms;                 // of an input that is written to
  std::optional<std::vector<Distance>> contrast;  // with the first trial's outputs
  bool varies = false;                            // it has inputs of floats
  bool draws_integers = false;
  bool is_random = false;
  bool collides = false;  // a scatter writes twice to one place
  double roundoff = 0;
};

// An output that is nearly zero in one trial is held to this share of its size on the task's own inputs.
double scale_floor(const Trial& trial) {
  // A norm turns a constant into zero, and magnifies whatever rounding left of it.
  if (trial.kind == "fill") return 0.1;
  // Far below zero an activation leaves only its tail, where approximations of it differ.
  return trial.kind == "shifted" && trial.size < 0 ? 0.5 : 1e-3;
}

class Planner {
 public:
  Planner(const ReferenceCall& call, TrialSettings settings) : call_(call), settings_(std::move(settings)) {}

  // The trials on values like the task's own in which each element is held to its tolerance.
  int sharp_trials() const { return sharp_trials_; }

  TrialPlan run() {
    const int count = settings_.count > 0 ? std::max(settings_.count, 2) : kDefaultTrials;
    for (int index = 0; index < count; ++index) {
      const Trial trial = trial_at(index);
      if (!is_wanted(trial)) continue;
      if (auto ended = add(trial, plan_.trials.size())) return *ended;
      if (settings_.depth == Depth::OneCall) return plan_;
    }
    if (settings_.depth != Depth::Brief) {
      if (!output_varies_) {
        return {.objection =
                    Finding{Reason::ConstantOutput, "its output is the same, within the tolerance, on every input"},
                .settings = settings_};
      }
      if (count >= kDefaultTrials && first_.varies) {
        if (auto ended = add(with_few_changed(plan_.trials.at(sharpest_)), sharpest_ + 1)) return *ended;
      }
      // The first trial has nothing before it to be contrasted with.
      for (size_t i = 0; i < std::min(plan_.trials[0].allowances.size(), plan_.trials[1].allowances.size()); ++i) {
        plan_.trials[0].allowances[i].beside_contrast = plan_.trials[1].allowances[i].beside_contrast;
      }
    }
    plan_.settings = settings_;
    return plan_;
  }

  // Gives a trial its allowances.
  Objection study(Trial& trial) {
    const Reply reply = call("outline", {{"trial", trial.to_json()}});
    if (reply.failure) return task_failure(*reply.failure);
    const Outline outline = read_outline(reply.value());
    if (outline.collides) return Finding{Reason::TaskError, "the reference would write twice to one place"};
    if (trial.index == 0) {
      first_ = outline;
      settings_.roundoff = outline.roundoff;
      settings_.float32_fits = !outline.is_random;  // other numbers are drawn in another type
    }
    const double floor = scale_floor(trial);
    trial.allowances.clear();
    trial.output_sizes.clear();
    for (size_t i = 0; i < outline.tensors.size(); ++i) {
      const bool as_first = i < first_.tensors.size();
      if (!trial.is_own() && outline.special[i] > (as_first ? first_.special[i] : 0)) {
        return Finding{Reason::TaskError, "they are outside the reference's domain"};
      }
      trial.allowances.push_back({.scale = std::max(outline.rms[i], as_first ? floor * first_.rms[i] : 0)});
      trial.output_sizes.push_back(static_cast<int64_t>(element_count(outline.tensors[i].shape.value_or(Shape()))));
    }
    if (settings_.depth == Depth::OneCall) return std::nullopt;
    if (trial.index == 0) {
      if (auto objection = check_repeatable(trial)) return objection;
    }
    return set_allowances(trial, outline);
  }

 private:
  bool is_wanted(const Trial& trial) const {
    if (settings_.depth == Depth::Brief && trial.index > 0 && trial.kind != "spikes") return false;
    return trial.is_own() || (trial.kind == "skewed" ? first_.draws_integers : first_.varies);
  }

  // Studies a trial and puts it at `place`, or skips it. Returns a plan only if the planning ends here.
  std::optional<TrialPlan> add(Trial trial, size_t place) {
    Objection objection = Finding{Reason::TaskError, "they are outside the reference's domain"};
    if (!settings_.fatal.contains(trial.name)) objection = study(trial);
    if (lost_gpu_ && !trial.is_own()) return TrialPlan{.fatal = trial.name};
    if (!objection) {
      plan_.trials.insert(plan_.trials.begin() + static_cast<std::ptrdiff_t>(place), trial);
    } else if (trial.is_own() || status_of(objection->reason) != Status::BadTask) {
      return TrialPlan{.objection = objection};
    } else {
      plan_.notes.push_back(fmt::format("skipped {}: {}", trial.name, objection->message));
    }
    return std::nullopt;
  }

  Trial trial_at(int index) const {
    const bool is_listed = index < std::ssize(kVariations);
    const Variation& variation = kVariations.at(is_listed ? index : 0);
    const std::string name =
        is_listed ? variation.name : fmt::format("the task's inputs, as drawn for trial {}", index + 1);
    return {.name = name,
            .kind = variation.kind,
            .size = size_of(variation),
            .seed = hash64(name, settings_.seed) >> 1,
            .index = index,
            .refill = index == 1};
  }

  static Trial with_few_changed(Trial trial) {
    trial.name = "the tensors of the call before, with a few of their values changed";
    trial.refill = trial.few_changed = true;
    return trial;
  }

  Reply call(std::string_view method, const Json& arguments) {
    Reply reply = call_(method, arguments);
    lost_gpu_ |= reply.failure && contains(reply.failure->message, "CUDA error");
    return reply;
  }

  double size_of(const Variation& variation) const {
    const std::string_view kind = variation.kind;
    // Around a larger mean, too few bits would be left for the spread.
    if (kind == "shifted" && settings_.roundoff > 0)
      return std::copysign(settings_.roundoff > kFp16Roundoff ? 3 : 4, variation.size);
    if (kind != "spikes") return variation.size;
    // In a long reduction the planted values must weigh about as much as all the others, or half of it would pass.
    double outputs = 1;
    for (const OutputNode& node : first_.tensors) outputs += element_count(node.shape.value_or(Shape()));
    const double size = std::max(variation.size, 0.02 * plan_.input_bytes / sizeof(float) / outputs);
    return settings_.roundoff == kFp16Roundoff ? std::min(size, 200.0) : size;
  }

  Outline read_outline(const Json& json) {
    const Json& facts = json.at("facts");
    Outline outline{.tensors = tensors_among(nodes_from_json(json.at("nodes"))),
                    .contrast = distances_from_json(json.at("contrast")),
                    .varies = facts.at("varies"),
                    .draws_integers = facts.at("draws_integers"),
                    .is_random = facts.at("is_random"),
                    .collides = facts.at("collides"),
                    .roundoff = facts.at("roundoff")};
    for (const Json& summary : json.at("summaries")) {
      outline.rms.push_back(json_number(summary.at("rms")));
      outline.special.push_back(summary.at("special"));
      outline.change_rms.push_back(json_number(summary.value("change_rms", Json(0))));
    }
    plan_.input_bytes = std::max<double>(plan_.input_bytes, facts.at("input_bytes"));
    plan_.output_bytes = std::max<double>(plan_.output_bytes, facts.at("output_bytes"));
    return outline;
  }

  static Json measure_arguments(const Trial& trial, double limit) {
    return {{"trial", trial.to_json()}, {"scales", trial.scales()}, {"limit", limit}};
  }

  Objection check_repeatable(const Trial& trial) {
    const Reply reply = call("repeat", measure_arguments(trial, settings_.tolerance + 3 * settings_.roundoff));
    if (reply.failure) return task_failure(*reply.failure);
    plan_.changed_inputs = reply.value().at("changed_inputs").get<std::vector<int>>();
    const auto distances = distances_from_json(reply.value().at("distances"));
    if (distances && std::ranges::all_of(*distances, [](const Distance& distance) { return distance.beyond == 0; })) {
      return std::nullopt;
    }
    return Finding{Reason::NotRepeatable,
                   "its output differs between two runs with the same seed and inputs, or depends on earlier calls"};
  }

  // False if the reference fails, or gives other shapes.
  bool add_noise(std::vector<Noise>& noise, std::string_view method, const Trial& trial, const Json& more) {
    Json arguments = measure_arguments(trial, Noise::kLimit);
    arguments.update(more);
    const Reply reply = call(method, arguments);
    const auto distances = reply.failure ? std::nullopt : distances_from_json(reply.value());
    for (size_t i = 0; distances && i < noise.size(); ++i) noise[i].add(distances->at(i));
    return distances.has_value();
  }

  bool is_plausible(const std::vector<Noise>& noise, const Trial& trial) const {
    for (size_t i = 0; i < noise.size(); ++i) {
      const double limit = kMostWideningError * trial.allowances[i].scale;
      if (first_.tensors[i].is_float() && noise[i].rms / 2 > limit) return false;
    }
    return true;
  }

  std::vector<Noise> measure_noise(const Trial& trial) {
    const std::vector<Noise> none(trial.allowances.size());
    std::vector<Noise> noise = none;
    if (settings_.depth == Depth::NoRounding) return noise;
    const Json products = {{"products", product_operators()}};
    if (settings_.roundoff > 0 && settings_.float32_fits) {
      const bool measured = add_noise(noise, "error_against_float32", trial, products);
      if (measured && (trial.index != 0 || is_plausible(noise, trial))) return noise;
      if (trial.index == 0) settings_.float32_fits = false;
      noise = none;
    }
    // Many tasks name float32 somewhere and cannot run in float64, and some draw other random numbers in it.
    if (settings_.roundoff == 0 && settings_.float64_fits) {
      settings_.float64_fits = add_noise(noise, "error_against_float64", trial, Json::object());
      if (trial.index == 0 && !std::ranges::all_of(noise, &Noise::is_small)) {
        settings_.float64_fits = false;
        noise = none;
      }
    }
    Json more = products;
    more["tf32"] = settings_.tf32;
    if (!add_noise(noise, "rounding", trial, more) && !trial.is_own()) {
      noise.assign(noise.size(), {.ratio = INFINITY, .rare = false});
    }
    return noise;
  }

  Objection set_allowances(Trial& trial, const Outline& outline) {
    const std::vector<Noise> noise = measure_noise(trial);
    // At 16 bits any task that routes has ties, and would be left with its own inputs alone.
    const bool is_mild = trial.kind == "scale" || trial.kind == "skewed" || (trial.kind == "spread" && trial.size <= 1);
    const AllowanceTerms terms{.tolerance = settings_.tolerance,
                               .roundoff = settings_.roundoff,
                               .tf32 = settings_.tf32,
                               .has_products = settings_.has_products,
                               .own_inputs = trial.is_own() || (is_mild && settings_.roundoff > 0),
                               .constant_inputs = trial.kind == "fill"};
    bool differs = !outline.contrast;
    for (size_t i = 0; i < noise.size(); ++i) {
      const OutputNode& node = outline.tensors[i];
      Allowance& allowance = trial.allowances[i];
      const std::optional<Allowance> allowed = allow(node.is_float(), allowance.scale, noise[i], terms);
      if (!allowed && trial.is_own()) return Finding{Reason::IllConditioned, "ties or rounding decide its output"};
      allowance = allowed.value_or(allow_any_finite(node.is_float(), allowance.scale));
      if (trial.kind == "shifted" && node.is_float())
        allowance.ratio += kRoundingsOfMean * std::abs(trial.size) * settings_.roundoff;
      if (allowed && node.is_float() && outline.change_rms[i] > 0 && !terms.constant_inputs) {
        allowance.beside_change = limit_beside_change(outline.change_rms[i], noise[i]);
      }
      if (!allowed) {
        plan_.notes.push_back(
            fmt::format("on {}, ties or rounding decide {}, so it need only be finite", trial.name, node.path));
      } else if (outline.contrast && outline.contrast->at(i).error_rms > 0) {
        const Distance& contrast = outline.contrast->at(i);
        allowance.beside_contrast = limit_beside_contrast(contrast.error_rms, allowance.scale, noise[i], terms);
        differs |= allowance.excess(contrast) != Allowance::Excess::None;
      }
    }
    output_varies_ |= differs;
    const bool is_like_own =
        trial.is_own() || trial.kind == "scale" || trial.kind == "spread" || trial.kind == "spikes";
    if (is_like_own && !trial.few_changed && std::ranges::all_of(noise, &Noise::is_small)) {
      ++sharp_trials_;
      sharpest_ = std::max<size_t>(plan_.trials.size(), 1);
    }
    return std::nullopt;
  }

  const ReferenceCall& call_;
  TrialSettings settings_;
  TrialPlan plan_;
  Outline first_;
  bool output_varies_ = false;
  int sharp_trials_ = 0;
  size_t sharpest_ = 1;  // the last of them, whose values are the largest: a few changes there show best
  bool lost_gpu_ = false;
};

}  // namespace

bool Trial::is_own() const { return kind == "own" && !few_changed; }

Json Trial::to_json() const {
  // In other variations a member may be small because it has saturated.
  const bool by_member = index >= 0 && (kind == "own" || kind == "scale");
  return {{"kind", kind},   {"size", size},     {"seed", seed},           {"keep", keep},
          {"index", index}, {"refill", refill}, {"by_member", by_member}, {"few_changed", few_changed}};
}

std::vector<double> Trial::scales() const {
  std::vector<double> scales;
  scales.reserve(allowances.size());
  for (const Allowance& allowance : allowances) scales.push_back(allowance.scale);
  return scales;
}

Trial own_trial(uint64_t seed) { return {.name = "fresh inputs", .kind = "own", .seed = seed >> 1, .keep = false}; }

TrialPlan plan_trials(const ReferenceCall& call, const TrialSettings& settings) {
  TrialSettings with_tf32 = settings;
  with_tf32.tf32 = settings.has_products;
  Planner planner(call, with_tf32);
  TrialPlan plan = planner.run();
  const bool decided = !plan.fatal.empty() || (plan.objection && plan.objection->reason != Reason::ConstantOutput);
  const bool allows_tf32 = with_tf32.tf32 && plan.settings.roundoff == 0 && settings.depth == Depth::Whole;
  if (decided || !allows_tf32 || planner.sharp_trials() >= 2) return plan;
  plan = Planner(call, settings).run();
  plan.notes.emplace_back("TF32 changes this task's output too much to be allowed for");
  return plan;
}

std::optional<Trial> with_own_allowances(const ReferenceCall& call, const TrialPlan& plan, Trial trial) {
  const Objection objection = Planner(call, plan.settings).study(trial);
  call("release", {});
  return objection ? std::nullopt : std::optional(trial);
}

Finding task_failure(const Failure& failure) {
  const std::string what = shorten(one_line(failure.describe()), 600);
  if (failure.kind == Failure::Kind::Timeout || failure.kind == Failure::Kind::Memory ||
      failure.type == "OutOfMemoryError") {
    return {Reason::TaskTooLarge, "the reference is too much for this device: " + what};
  }
  int line = 0;
  for (const Frame& frame : failure.frames) {
    if (frame.file.ends_with("/task.py")) line = frame.line;
  }
  return {Reason::TaskError,
          fmt::format("the task failed{}: {}", line > 0 ? fmt::format(" on line {}", line) : "", what)};
}

}  // namespace kettlecorn
