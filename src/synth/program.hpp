// A sampled graph, before anything in it has a name.
#pragma once

#include <string>
#include <vector>

#include "synth/sampler.hpp"

namespace kettlecorn::synth {

// A module-level size. Formulas hold its placeholder, `{size<index>}`, until the task is written.
struct Global {
  std::string name;  // empty for a number of features, which is named by its place among the others
  int64_t size = 0;
};

struct Value {
  TensorShape shape;
  const Row* producer = nullptr;  // none for an input
  bool positive = false;          // no element is below zero
  bool large = false;             // its spread has been widened since it was last normalised
  bool flat = false;              // or narrowed
};

struct Input {
  size_t value = 0;
  std::vector<std::string> names;  // it takes the first that is free
  std::string code;                // in get_inputs()
};

struct Step {
  const Row* row = nullptr;
  std::string init;
  std::string code;  // {self} and the operands are still to be filled
  std::map<std::string, size_t> operands;
  size_t result = 0;
};

struct Program {
  std::vector<Global> globals;
  std::vector<Value> values;
  std::vector<Input> inputs;
  std::vector<Step> steps;  // the last one's result is the output

  Axis add_global(std::string name, int64_t size);
  // `call` is Python with {shape} in it.
  size_t add_input(const TensorShape& shape, std::vector<std::string> names, std::string_view call,
                   const std::vector<Axis>& axes);
  // Normal random numbers.
  size_t add_input(const TensorShape& shape);
};

std::string global_placeholder(size_t index);

// Names everything and writes the file. `random` chooses among ways of writing the same thing.
SampledTask write_task(const Program& program, Random& random);

}  // namespace kettlecorn::synth
