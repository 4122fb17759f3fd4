#include "judge/trials.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <variant>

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
    Variation{"a second draw of the task's inputs", "own", 0},
    Variation{"negated inputs", "scale", -1},
    Variation{"signed inputs", "spread", 1},
    Variation{"signed inputs up to 32", "spread", kWide},
    Variation{"inputs of zeros", "fill", 0},
    Variation{"constant inputs", "fill", 0.7311},
    Variation{"inputs with a few large values", "spikes", 128},
};

// An output that is nearly zero in one trial is held to this share of its size on the task's own inputs.
constexpr double kScaleFloor = 1e-3;
// A norm turns a constant into zero, and magnifies whatever rounding left of it.
constexpr double kScaleFloorForConstants = 0.1;
// Rounding may widen the tolerance by this much. Beyond it the reference's answer is too arbitrary to compare with.
constexpr double kMostRounding = 0.2;
// Below this share of its elements, an output that rounding throws off has met a rare threshold or tie.
constexpr double kRare = 0.01;
// The share of an output that may be put down to rounding where only the whole is judged.
constexpr double kMostNoise = 0.75;
constexpr double kAnyFiniteError = 1e30;
// The error may be this share of the difference between the outputs for two inputs.
constexpr double kShareOfContrast = 0.25;

struct Outline {
  std::vector<OutputNode> tensors;
  std::vector<double> rms;
  std::vector<double> special;
  std::optional<std::vector<Distance>> contrast;  // with the first trial's outputs
  bool varies = false;
};

// What rounding does to one output.
struct Noise {
  double ratio = 0;
  double rms = 0;
  bool rare = true;

  void add(const Distance& distance) {
    ratio += 2 * distance.ratio;
    rms += 2 * distance.error_rms;
    rare &= distance.beyond < kRare * distance.count;
  }
  bool tame() const { return ratio <= kMostRounding; }
};

class Planner {
 public:
  Planner(const ReferenceCall& call, const TrialSettings& settings, bool tf32)
      : call_(call), settings_(settings), tf32_(tf32) {}

  // The trials on varied values in which each element is held to its tolerance.
  int tame_trials() const { return tame_trials_; }

  TrialPlan run() {
    const int count = settings_.count > 0 ? std::max(settings_.count, 2) : static_cast<int>(kVariations.size());
    for (int index = 0; index < count; ++index) {
      Trial trial = trial_at(index);
      const bool is_own = trial.kind == "own";
      if (!is_own && !first_.varies) continue;
      Objection objection = Finding{Reason::TaskError, "they are outside the reference's domain"};
      if (!settings_.fatal.contains(trial.name)) objection = study(trial);
      if (lost_gpu_ && !is_own) return {.fatal = trial.name};
      if (objection) {
        if (is_own || status_of(objection->reason) != Status::BadTask) return {.objection = objection};
        plan_.notes.push_back(fmt::format("skipped {}: {}", trial.name, objection->message));
      } else {
        plan_.trials.push_back(trial);
      }
      if (settings_.depth == Depth::OneCall) return plan_;
    }
    if (!output_varies_) {
      return {.objection =
                  Finding{Reason::ConstantOutput, "its output is the same, within the tolerance, on every input"}};
    }
    // The first trial has nothing before it to be contrasted with.
    for (size_t i = 0; i < std::min(plan_.trials[0].allowances.size(), plan_.trials[1].allowances.size()); ++i) {
      plan_.trials[0].allowances[i].beside_contrast = plan_.trials[1].allowances[i].beside_contrast;
    }
    return plan_;
  }

 private:
  Trial trial_at(int index) const {
    const bool is_listed = index < std::ssize(kVariations);
    const Variation& variation = kVariations.at(is_listed ? index : 0);
    const std::string name =
        is_listed ? variation.name : fmt::format("the task's inputs, as drawn for trial {}", index + 1);
    return {.name = name,
            .kind = variation.kind,
            .size = size_of(variation),
            .seed = hash64(name, settings_.seed) >> 1,
            .index = index};
  }

  Reply call(std::string_view method, const Json& arguments) {
    Reply reply = call_(method, arguments);
    lost_gpu_ |= reply.failure && contains(reply.failure->message, "CUDA error");
    return reply;
  }

  // In a long reduction the planted values must weigh about as much as all the others, or half of it would pass.
  double size_of(const Variation& variation) const {
    if (std::string_view(variation.kind) != "spikes") return variation.size;
    double outputs = 1;
    for (const OutputNode& node : first_.tensors) outputs += element_count(node.shape.value_or(Shape()));
    const double size = std::max(variation.size, 0.02 * plan_.input_bytes / sizeof(float) / outputs);
    return settings_.precision == Precision::Fp16 ? std::min(size, 200.0) : size;
  }

  Outline read_outline(const Json& json) {
    Outline outline{.tensors = tensors_among(nodes_from_json(json.at("nodes"))),
                    .contrast = distances_from_json(json.at("contrast")),
                    .varies = json.at("varies")};
    for (const Json& summary : json.at("summaries")) {
      outline.rms.push_back(json_number(summary.at("rms")));
      outline.special.push_back(summary.at("special"));
    }
    plan_.input_bytes = std::max<double>(plan_.input_bytes, json.at("input_bytes"));
    plan_.output_bytes = std::max<double>(plan_.output_bytes, json.at("output_bytes"));
    return outline;
  }

  Objection study(Trial& trial) {
    const Reply reply = call("outline", {{"trial", trial.to_json()}});
    if (reply.failure) return task_failure(*reply.failure);
    const Outline outline = read_outline(reply.value());
    if (plan_.trials.empty()) first_ = outline;
    const double floor = trial.kind == "fill" ? kScaleFloorForConstants : kScaleFloor;
    for (size_t i = 0; i < outline.tensors.size(); ++i) {
      const bool as_first = i < first_.tensors.size();
      if (trial.kind != "own" && outline.special[i] > (as_first ? first_.special[i] : 0)) {
        return Finding{Reason::TaskError, "they are outside the reference's domain"};
      }
      trial.allowances.push_back({.scale = std::max(outline.rms[i], as_first ? floor * first_.rms[i] : 0)});
      trial.output_sizes.push_back(static_cast<int64_t>(element_count(outline.tensors[i].shape.value_or(Shape()))));
    }
    if (settings_.depth == Depth::OneCall) return std::nullopt;
    if (plan_.trials.empty()) {
      if (auto objection = check_repeatable(trial)) return objection;
    }
    return set_allowances(trial, outline);
  }

  Json measure_arguments(const Trial& trial, double limit) const {
    return {{"trial", trial.to_json()}, {"scales", trial.scales()}, {"limit", limit}};
  }

  Objection check_repeatable(const Trial& trial) {
    const Reply reply = call("repeat", measure_arguments(trial, settings_.tolerance));
    if (reply.failure) return task_failure(*reply.failure);
    plan_.changed_inputs = reply.value().at("changed_inputs").get<std::vector<int>>();
    const auto distances = distances_from_json(reply.value().at("distances"));
    if (distances && std::ranges::all_of(*distances, [](const Distance& distance) { return distance.beyond == 0; })) {
      return std::nullopt;
    }
    return Finding{Reason::NotRepeatable,
                   "its output differs between two runs with the same seed and inputs, or depends on earlier calls"};
  }

  std::vector<Noise> measure_noise(const Trial& trial) {
    std::vector<Noise> noise(trial.allowances.size());
    if (settings_.depth == Depth::NoRounding) return noise;
    const auto add = [&](const Reply& reply) {
      const auto distances = reply.failure ? std::nullopt : distances_from_json(reply.value());
      for (size_t i = 0; distances && i < noise.size(); ++i) noise[i].add(distances->at(i));
      return distances.has_value();
    };
    Json arguments = measure_arguments(trial, kMostRounding / 2);
    // Many tasks name float32 somewhere and cannot run in float64, and some draw other random numbers in it.
    if (settings_.float64_fits) settings_.float64_fits = add(call("own_error", arguments));
    if (plan_.trials.empty() && !std::ranges::all_of(noise, &Noise::tame)) {
      settings_.float64_fits = false;
      noise.assign(noise.size(), {});
    }
    arguments.update({{"products", product_operators()}, {"tf32", tf32_}});
    if (!add(call("rounding", arguments)) && trial.kind != "own") {
      noise.assign(noise.size(), {.ratio = INFINITY, .rare = false});
    }
    return noise;
  }

  // Nothing if rounding leaves this output too arbitrary to compare with.
  std::optional<double> allowed_ratio(const Trial& trial, const Noise& noise, double scale) const {
    if (noise.tame()) return settings_.tolerance + noise.ratio;
    // The task's own inputs cannot be skipped. Where TF32 throws single elements off, only the whole is judged.
    if (tf32_) return trial.kind == "own" ? std::optional(std::max(noise.ratio, kAnyFiniteError)) : std::nullopt;
    // A rare tie is no obstacle where a candidate compares the very same numbers as the reference.
    if (!noise.rare || (settings_.has_products && trial.kind != "own")) return std::nullopt;
    return settings_.tolerance + (scale > 0 ? std::min(kMostRounding, noise.rms / scale) : 0);
  }

  // For integers the error is the root of the share that differ. Whatever the noise, zeros must not pass.
  double limit_on_whole(const OutputNode& node, const Noise& noise, double scale) const {
    if (!contains(node.dtype, "float") && !contains(node.dtype, "complex")) return std::min(2 * noise.rms, kMostNoise);
    return std::min(2 * noise.rms, kMostNoise * scale) + settings_.tolerance * scale;
  }

  Objection set_allowances(Trial& trial, const Outline& outline) {
    const std::vector<Noise> noise = measure_noise(trial);
    const bool tame = std::ranges::all_of(noise, &Noise::tame);
    // TF32's truncation and long float32 sums leave an error that has one sign.
    const double bias = std::max(settings_.precision == Precision::Bf16 ? 1e-2 : 2e-3, settings_.tolerance / 5);
    bool differs = !outline.contrast;
    for (size_t i = 0; i < noise.size(); ++i) {
      Allowance& allowance = trial.allowances[i];
      const auto ratio = allowed_ratio(trial, noise[i], allowance.scale);
      if (!ratio && trial.kind == "own") return Finding{Reason::IllConditioned, "ties or rounding decide its output"};
      if (!ratio) {
        const bool is_float = contains(outline.tensors[i].dtype, "float");
        allowance = {.scale = std::max(allowance.scale, 1.0), .ratio = is_float ? kAnyFiniteError : INFINITY};
        plan_.notes.push_back(fmt::format("on {}, ties or rounding decide {}, so it need only be finite", trial.name,
                                          outline.tensors[i].path));
        continue;
      }
      allowance.ratio = *ratio;
      if (*ratio >= kAnyFiniteError)
        allowance.error_rms = limit_on_whole(outline.tensors[i], noise[i], allowance.scale);
      if (!outline.contrast || outline.contrast->at(i).error_rms == 0) continue;
      const Distance& contrast = outline.contrast->at(i);
      allowance.beside_contrast = kShareOfContrast * contrast.error_rms + noise[i].rms + bias * allowance.scale;
      differs |= !allowance.admits(contrast);
    }
    output_varies_ |= differs;
    tame_trials_ += tame && trial.kind != "fill" ? 1 : 0;
    return std::nullopt;
  }

  const ReferenceCall& call_;
  TrialSettings settings_;
  bool tf32_;
  TrialPlan plan_;
  Outline first_;
  bool output_varies_ = false;
  int tame_trials_ = 0;
  bool lost_gpu_ = false;
};

}  // namespace

Json Trial::to_json() const {
  return {{"kind", kind}, {"size", size}, {"seed", seed}, {"keep", keep}, {"index", index}};
}

std::vector<double> Trial::scales() const {
  std::vector<double> scales;
  scales.reserve(allowances.size());
  for (const Allowance& allowance : allowances) scales.push_back(allowance.scale);
  return scales;
}

Trial own_trial(uint64_t seed) { return {.name = "fresh inputs", .kind = "own", .seed = seed >> 1, .keep = false}; }

TrialPlan plan_trials(const ReferenceCall& call, const TrialSettings& settings) {
  Planner planner(call, settings, settings.has_products || settings.coarse);
  TrialPlan plan = planner.run();
  const bool decided = !plan.fatal.empty() || (plan.objection && plan.objection->reason != Reason::ConstantOutput);
  const bool allows_tf32 = settings.has_products && !settings.coarse && settings.depth == Depth::Whole;
  if (decided || !allows_tf32 || planner.tame_trials() >= 2) return plan;
  plan = Planner(call, settings, false).run();
  plan.notes.emplace_back("TF32 changes this task's output too much to be allowed for");
  return plan;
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
