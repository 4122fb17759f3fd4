// What one recorded call of a task's model showed: the reply of kettlecorn.worker.lower.trace.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "inductor/sizes.hpp"
#include "spec/drop.hpp"
#include "util/fields.hpp"
#include "util/names.hpp"

namespace kettlecorn::inductor {

// A tensor that `forward` makes from Python data is written into the candidate, up to this many elements.
inline constexpr std::int64_t kLargestConstant = 4096;

// The structure of an argument or of the result.
struct Value {
  enum class Kind { Tensor, Literal, Tuple, List, Dict, Record, Device, Object };
  Kind kind = Kind::Literal;
  std::size_t index = 0;  // a tensor's, among the inputs or the outputs
  std::string text;       // a literal's source; the class of a container that is not a plain one; an object's type
  std::vector<std::string> keys;  // a dict's, as literals; a record's field names
  std::vector<Value> items;
  KC_FIELDS(kind, index, text, keys, items)
};

constexpr auto enum_names(Value::Kind) {
  return names_of<Value::Kind>("tensor", "literal", "tuple", "list", "dict", "record", "device", "object");
}

// One step from an object to a member: `.name`, or `[literal]`.
struct Step {
  bool is_key = false;
  std::string text;
  KC_FIELDS(is_key, text)
};

struct Tensor {
  std::vector<std::int64_t> shape;
  std::string dtype;                  // such as "torch.float32"
  std::vector<Step> path;             // from the model, for its state
  std::vector<std::string> elements;  // of a constant, as literals
  KC_FIELDS(shape, dtype, path, elements)

  std::int64_t size() const;
};

struct Parameter {
  std::string name;
  std::string kind;          // as `inspect.Parameter` names it
  std::string default_text;  // empty if it has none
  bool given = false;        // by get_inputs()
  Value value;
  KC_FIELDS(name, kind, default_text, given, value)
};

// An argument of the constructor that holds only classes of the task's.
struct ClassArgument {
  std::string parameter;
  std::string container;  // "list" or "tuple"; empty for one class
  std::vector<std::string> classes;
  KC_FIELDS(parameter, container, classes)
};

// A plain value on the model that the kernels hold, and that `train` or loading may change.
struct Setting {
  std::vector<Step> path;
  std::string text;
  KC_FIELDS(path, text)
};

// A module, from the model, whose `training` the traced call may have depended on.
struct ModeOwner {
  std::vector<Step> path;
  bool training = false;
  KC_FIELDS(path, training)
};

struct Trace {
  std::string entry_point;
  std::set<std::string> constructor_functions;  // qualified names of the task's functions that ran to build the model
  // For each `__init__` call, the text of its plain arguments and of its objects' fields, such as `config.width`.
  std::vector<std::map<std::string, std::string>> constructor_calls;
  std::vector<Parameter> inherited_parameters;  // without values; none if the class has its own `__init__`
  bool constructor_draws = false;               // from Python's generator, or a plain value from numpy's
  std::vector<Setting> settings;
  std::vector<ModeOwner> mode_owners;  // after lowering, none if the call is the same in the other mode
  bool task_reads_mode = false;        // the task's own code read a module's `training`
  std::string behaviour;               // a digest of the graph and the model's plain numbers, if any mode was read
  std::string forward;                 // its qualified name, if the task defines it
  std::vector<Parameter> parameters;
  std::vector<ClassArgument> class_arguments;

  // Sources are numbered through the inputs and then the state. The graph takes the used sources and then the
  // constants, and returns the outputs and then the new values of the mutated sources.
  std::vector<Tensor> inputs, state, constants;
  std::vector<std::size_t> used, mutated;
  std::vector<std::size_t> replaced;  // state whose name means other values after the call
  Value output;
  std::size_t output_count = 0;
  bool rearranges = false;  // an output is a transposed or partial view

  std::vector<std::string> symbols;  // the sizes that the graph leaves free; Inductor's module takes them first
  VariableSizes sizes;               // what is left of them after lowering

  std::size_t operator_count = 0;
  std::size_t strided_count = 0;  // convolutions and poolings that divide a size
  std::vector<std::string> ops, random_ops;
  std::vector<std::string> cpu_draws;    // functions that drew random numbers without being told a device
  bool other_randomness = false;         // Python's or numpy's generator was used
  std::vector<std::string> value_reads;  // what handed Python the values of an input or a weight
  std::vector<std::string> late_state;   // `state_dict` entries that only the first call makes

  KC_FIELDS(entry_point, constructor_functions, constructor_calls, inherited_parameters, constructor_draws, settings,
            mode_owners, task_reads_mode, behaviour, forward, parameters, class_arguments, inputs, state, constants,
            used, mutated, replaced, output, output_count, rearranges, symbols, operator_count, strided_count, ops,
            random_ops, cpu_draws, other_randomness, value_reads, late_state)

  const Tensor& source(std::size_t index) const;
};

// Why no fixed graph can stand for this `forward`, if none can.
std::optional<Drop> find_obstacle(const Trace& trace);

}  // namespace kettlecorn::inductor
