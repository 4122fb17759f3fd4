// A function with many workloads, as SOL-ExecBench and FlashInfer-Bench define a task.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "util/fields.hpp"
#include "util/json.hpp"
#include "util/names.hpp"

namespace kettlecorn {

// The two share a schema. They differ in how random inputs are drawn, in whether the outputs that a function is given
// hold zeros, and in the files of results.
enum class Suite : uint8_t { SolExecBench, FlashInfer };
inline constexpr auto kSuites = names_of<Suite>("sol_execbench", "flashinfer");
constexpr auto& enum_names(Suite) { return kSuites; }

enum class InputKind : uint8_t { Random, Scalar, Safetensors, Custom };
inline constexpr auto kInputKinds = names_of<InputKind>("random", "scalar", "safetensors", "custom");
constexpr auto& enum_names(InputKind) { return kInputKinds; }

// What all workloads have in common.
struct TaskSignature {
  // With neither a value nor an expression, each workload gives it a value.
  struct Axis {
    std::string name;
    std::optional<int64_t> value;
    std::string expression;
    std::string description;
    KC_FIELDS(name, value, expression, description)

    bool is_variable() const { return !value && expression.empty(); }
  };

  struct Tensor {
    std::string name;
    std::optional<std::vector<std::string>> shape;  // none for a Python number
    std::string dtype;
    std::string description;
    KC_FIELDS(name, shape, dtype, description)
  };

  Suite suite = Suite::SolExecBench;
  std::string op_type;
  std::vector<Axis> axes;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<std::string> constraints;
  std::string input_function;  // of the reference, for custom inputs
  KC_FIELDS(suite, op_type, axes, inputs, outputs, constraints, input_function)
};

// An element matches within `absolute + relative * |reference|`. The defaults are SOL-ExecBench's.
struct StatedTolerance {
  double absolute = 1e-2;
  double relative = 1e-2;
  double matched_share = 0.99;
  std::optional<double> most_error;
};

struct DefinedWorkload {
  struct Input {
    InputKind kind = InputKind::Random;
    Json value;        // of a scalar
    std::string path;  // of a safetensors file, as it is written
    std::string key;
    KC_FIELDS(kind, value, path, key)
  };

  std::string id;
  std::map<std::string, int64_t> axes;  // the variable ones
  std::map<std::string, Input> inputs;  // one that is left out is random
  KC_FIELDS(id, axes, inputs)

  std::optional<StatedTolerance> tolerance;
  std::string record;  // its JSON, as it was read
};

struct TaskDefinition {
  static constexpr size_t kMostWorkloads = 1000;
  static constexpr const char* kFunction = "run";

  // Each throws a UserError that says what is wrong.
  TaskDefinition(const Json& definition, Suite suite);
  void add_workload(const Json& workload);

  // A task's text, which is all that a store keeps of it: the reference, and then the rest in one comment.
  std::string text() const;
  // Nothing for any other text.
  static std::optional<TaskDefinition> of_text(std::string_view text);

  std::string name;
  std::string description;
  std::string reference;
  std::string record;  // its JSON, as it was read
  TaskSignature signature;
  std::vector<DefinedWorkload> workloads;
};

}  // namespace kettlecorn
