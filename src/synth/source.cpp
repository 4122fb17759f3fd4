// Writes a program as a person would: sizes as globals, layers in the constructor, and few variables.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "synth/program.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::synth {
namespace {

constexpr size_t kMostInName = 6;
constexpr size_t kLongestName = 120;
constexpr size_t kLineWidth = 100;

std::string numbered(const std::string& name, int64_t number) {
  const bool has_digit = name.find_first_of("0123456789") != std::string::npos;
  return fmt::format("{}{}{}", name, has_digit ? "_" : "", number);
}

std::vector<int64_t> sizes_of(const TensorShape& shape) { return transformed(shape.axes(), &Axis::size); }

class Writer {
 public:
  Writer(const Program& program, Random& random) : program_(program), random_(random) {
    // A row's code may have variables of its own.
    for (const Step& step : program.steps) {
      for (const std::string& statement : split_code(step.code, ';')) {
        const std::vector<std::string> sides = split_code(statement, '=');
        if (sides.size() > 1) reserved_.merge(identifiers_in(sides[0]));
      }
    }
    name_globals();
  }

  SampledTask run() {
    std::vector<std::string> arguments;
    std::string draws;
    for (const Input& input : program_.inputs) {
      arguments.push_back(variables_[input.value] = free_name(input.names));
      draws += fmt::format("    {} = {}\n", arguments.back(), fill(input.code, globals_));
    }
    for (size_t index = 0; index < program_.steps.size(); ++index) write_step(index);
    const std::string inputs = arguments.size() == 1 ? "    return [" + fill(program_.inputs[0].code, globals_) + "]\n"
                                                     : draws + "    return [" + join(arguments, ", ") + "]\n";
    std::string sizes;
    std::vector<std::string> parameters;
    const NameSet in_constructor = identifiers_in(constructor_);
    const NameSet in_inputs = identifiers_in(draws);
    for (size_t index = 0; index < program_.globals.size(); ++index) {
      const std::string& name = globals_.at(global_placeholder(index));
      if (in_constructor.contains(name)) parameters.push_back(name);
      if (in_constructor.contains(name) || in_inputs.contains(name)) {
        sizes += fmt::format("{} = {}\n", name, program_.globals[index].size);
      }
    }
    const std::string model = fmt::format(
        "class Model(nn.Module):\n{}    def __init__(self{}{}):\n        super().__init__()\n{}\n"
        "    def forward(self, {}):\n{}",
        docstring(), parameters.empty() ? "" : ", ", join(parameters, ", "), constructor_, join(arguments, ", "),
        forward_);
    task_.source = fmt::format("{}\n\n{}\n\n{}\n\ndef get_inputs():\n{}\n\ndef get_init_inputs():\n    return [{}]\n",
                               imports(), model, sizes, inputs, join(parameters, ", "));
    task_.name = task_name();
    task_.layout = program_.values.front().shape.layout;
    task_.input_shape = sizes_of(program_.values.front().shape);
    task_.output_shape = sizes_of(program_.values.back().shape);
    return task_;
  }

 private:
  void name_globals() {
    static const std::array<std::array<const char*, 3>, 4> styles = {{
        {"in_channels", "hidden_channels", "out_channels"},
        {"in_channels", "mid_channels", "out_channels"},
        {"in_features", "hidden_features", "out_features"},
        {"input_dim", "hidden_dim", "output_dim"},
    }};
    const auto& style = styles.at((program_.values[0].shape.features_last() ? 2 : 0) + random_.below(2));
    const int64_t count = std::ranges::count(program_.globals, "", &Global::name);
    int64_t seen = 0;
    for (size_t index = 0; index < program_.globals.size(); ++index) {
      std::string name = program_.globals[index].name;
      if (name.empty()) {
        name = style.at(seen == 0 ? 0 : seen == count - 1 ? 2 : 1);
        if (name == style[1] && count > 3) name = numbered(name, seen);
        ++seen;
      }
      globals_[global_placeholder(index)] = name;
    }
  }

  std::string free_name(const std::vector<std::string>& wishes) const {
    const auto is_free = [&](const std::string& name) {
      return !reserved_.contains(name) &&
             std::ranges::none_of(variables_, [&](const auto& variable) { return variable.second == name; });
    };
    if (const auto found = std::ranges::find_if(wishes, is_free); found != wishes.end()) return *found;
    int64_t number = 2;
    while (!is_free(numbered(wishes.back(), number))) ++number;
    return numbered(wishes.back(), number);
  }

  bool is_read_after(size_t value, size_t index) const {
    return std::any_of(
        program_.steps.begin() + static_cast<ptrdiff_t>(index) + 1, program_.steps.end(), [&](const Step& step) {
          return std::ranges::any_of(step.operands, [&](const auto& operand) { return operand.second == value; });
        });
  }

  // A result takes the name of an operand that is no longer needed, and goes back to `x` when it can.
  std::string name_result(size_t index) {
    const Step& step = program_.steps[index];
    std::string name;
    for (const auto& [placeholder, value] : step.operands) {
      if (is_read_after(value, index)) continue;
      if (placeholder == "x" || variables_.at(value) == "x") name = variables_.at(value);
      variables_.erase(value);
    }
    if (name.empty()) name = free_name({"out", "branch", "h"});
    if (step.operands.size() > 1 && free_name({"x"}) == "x") name = "x";
    return variables_[step.result] = name;
  }

  std::string attribute_of(size_t index) const {
    const Row* row = program_.steps[index].row;
    const auto is_twin = [&](const Step& step) { return step.row == row && !step.init.empty(); };
    const auto begin = program_.steps.begin();
    if (std::ranges::count_if(program_.steps, is_twin) == 1) return "self." + row->name;
    return "self." + numbered(row->name, std::count_if(begin, begin + static_cast<ptrdiff_t>(index) + 1, is_twin));
  }

  void write_step(size_t index) {
    const Step& step = program_.steps[index];
    OperatorUse use = {.row = step.row};
    Bindings names;
    for (const auto& [placeholder, value] : step.operands) names[placeholder] = variables_.at(value);
    if (!step.init.empty()) {
      names["self"] = attribute_of(index);
      use.init = names["self"] + " = " + fill(step.init, globals_);
      constructor_ += "        " + use.init + "\n";
    }
    use.code = fill(step.code, names);
    std::vector<std::string> statements = split_code(use.code, ';');
    const std::string result = name_result(index);
    const bool last = index + 1 == program_.steps.size();
    const bool returns = last && random_.percent(60);
    statements.back().insert(0, returns ? "return " : result + " = ");
    if (last && !returns) statements.push_back("return " + result);
    for (const std::string& statement : statements) forward_ += "        " + statement + "\n";
    task_.operators.push_back(std::move(use));
  }

  std::string imports() const {
    const NameSet names = identifiers_in(constructor_ + forward_);
    return fmt::format("{}import torch\nimport torch.nn as nn\n{}", names.contains("math") ? "import math\n\n" : "",
                       names.contains("F") ? "import torch.nn.functional as F\n" : "");
  }

  std::string docstring() const {
    std::string text = R"(    """Applies)";
    for (size_t index = 0; index < program_.steps.size(); ++index) {
      const size_t after = program_.steps.size() - index - 1;
      const std::string words = replace_all(program_.steps[index].row->name, "_", " ") + (after == 0   ? "."
                                                                                          : after == 1 ? " and"
                                                                                                       : ",");
      const bool full = text.size() - (text.rfind('\n') + 1) + words.size() >= kLineWidth;
      text += (full ? "\n    " : " ") + words;
    }
    return text + (contains(text, "\n") ? "\n    " : "") + "\"\"\"\n\n";
  }

  std::string task_name() const {
    std::vector<std::string> words;
    for (const Step& step : program_.steps) {
      if (words.size() < kMostInName) words.push_back(camel_case(step.row->name));
    }
    return join(words, "_").substr(0, kLongestName);
  }

  const Program& program_;
  Random& random_;
  NameSet reserved_;
  Bindings globals_;
  std::map<size_t, std::string> variables_;  // the values that are still to be read
  std::string constructor_;
  std::string forward_;
  SampledTask task_;
};

}  // namespace

SampledTask write_task(const Program& program, Random& random) { return Writer(program, random).run(); }

}  // namespace kettlecorn::synth
