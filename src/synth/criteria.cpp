#include "synth/criteria.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "judge/operators.hpp"
#include "synth/sizes.hpp"
#include "util/text.hpp"
#include "worker/call.hpp"

namespace kettlecorn::synth {
namespace {

// All are shares of the output's size, to be read beside the judge's tolerance of 0.01.
constexpr double kConstant = 0.01;
constexpr double kLeastContrast = 0.05;
constexpr double kLeastInfluence = 0.03;
constexpr double kMostRounding = 0.03;
constexpr double kMostRepeat = 1e-4;

// A model keeps less closely to sizes than the sampler does.
constexpr double kSizeSlack = 32;
constexpr double kElementsToRun = 1 << 16;

struct OutputStudy {
  double rms = 0;
  double special = 0;   // how many elements are NaN or infinite
  double contrast = 0;  // how far it moves with other inputs
  double repeat = 0;    // and, as a share of its size, with the same inputs
  double rounding = 0;  // and with rounding errors
  KC_FIELDS(rms, special, contrast, repeat, rounding)
};

struct Study {
  std::vector<OutputStudy> outputs;
  std::vector<std::pair<size_t, double>> influences;  // of each line on the output
  KC_FIELDS(outputs, influences)
};

KC_CALL(kStudy, "synth.study",
        Study(std::string source, std::map<std::string, int64_t> overrides, std::vector<std::string> products));

// The globals to replace so that a run on the CPU is quick.
std::map<std::string, int64_t> smaller_batch(const GraphTensor& first) {
  const double elements = element_count(first.shape);
  if (!first.is_input || elements <= kElementsToRun) return {};
  const auto batch = static_cast<int64_t>(static_cast<double>(first.shape[0]) * kElementsToRun / elements);
  return {{"batch_size", std::max<int64_t>(batch, 2)}};
}

std::optional<Rejection> assess_output(const OutputStudy& output) {
  if (output.special > 0) return Rejection{Fault::NonFinite, "its output holds NaN or infinity"};
  if (output.repeat > kMostRepeat) {
    return Rejection{Fault::Random, "two calls with the same inputs give different outputs"};
  }
  if (output.contrast <= kConstant * output.rms) {
    return Rejection{Fault::Constant, "its output is the same, or nearly, for different inputs"};
  }
  if (output.contrast < kLeastContrast * output.rms) {
    return Rejection{Fault::Insensitive, "its output changes by only a few percent from one input to another"};
  }
  if (output.rounding > kMostRounding) {
    return Rejection{Fault::IllConditioned, "rounding errors alone change its output by more than a few percent"};
  }
  return std::nullopt;
}

}  // namespace

Rejection assess_failure(const Failure& failure) {
  std::string where;
  for (const Frame& frame : failure.frames) {
    if (frame.file.ends_with("/task.py")) where = fmt::format("line {}, `{}`: ", frame.line, shorten(frame.text, 200));
  }
  const Fault fault = failure.kind == Failure::Kind::Timeout  ? Fault::Timeout
                      : failure.kind == Failure::Kind::Memory ? Fault::WrongSize
                                                              : Fault::Error;
  std::string message = one_line(where + shorten(failure.describe(), 600));
  if (contains(to_lower(message), "meta tensor")) message += " (no shape or branch may depend on a tensor's values)";
  return {fault, message, failure.accident};
}

std::optional<Rejection> assess_sizes(const TaskGraph& graph, TaskSize size) {
  const Scale& scale = scale_of(size);
  double largest = 0;
  double largest_input = 0;
  for (const GraphTensor& tensor : graph.tensors) {
    const double elements = element_count(tensor.shape);
    largest = std::max(largest, elements);
    if (tensor.is_input) largest_input = std::max(largest_input, elements);
  }
  const double most = std::min<double>(kSizeSlack * scale.most_elements, scale_of(TaskSize::Large).most_elements * 4);
  if (largest > most) {
    return Rejection{Fault::WrongSize,
                     fmt::format("one of its tensors has {:.0f} elements, and the limit is {:.0f}", largest, most)};
  }
  if (const double least = scale.input_elements.low / kSizeSlack; largest_input < least) {
    return Rejection{Fault::WrongSize,
                     fmt::format("its largest input has {:.0f} elements, and needs {:.0f}", largest_input, least)};
  }
  return std::nullopt;
}

std::optional<Rejection> assess_values(Worker& worker, const std::string& source, const TaskGraph& graph,
                                       double timeout_seconds) {
  const CallResult studied =
      worker.call(kStudy, {source, smaller_batch(graph.tensors.at(0)), product_operators()}, timeout_seconds);
  if (studied.failure) return assess_failure(*studied.failure);
  for (const OutputStudy& output : studied.value().outputs) {
    if (auto rejection = assess_output(output)) return rejection;
  }
  const std::vector<std::string_view> lines = split_lines(source);
  // From the end, because a line with no effect also removes the effect of the lines that feed it.
  const auto& influences = studied.value().influences;
  for (auto entry = influences.rbegin(); entry != influences.rend(); ++entry) {
    const auto [line, influence] = *entry;
    if (!(influence < kLeastInfluence)) continue;
    if (line == 0 || line > lines.size()) return Rejection{Fault::Error, "it runs code that is not in its file"};
    return Rejection{Fault::Insensitive, fmt::format("line {}, `{}`, has almost no effect on the output", line,
                                                     shorten(trim(lines[line - 1]), 200))};
  }
  return std::nullopt;
}

}  // namespace kettlecorn::synth
