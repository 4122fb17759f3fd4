// Runs one task in a sandboxed worker.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "judge/options.hpp"
#include "syntax/parser.hpp"
#include "worker/worker.hpp"
#include "writer/trace.hpp"

namespace kettlecorn::writer {

// Other values for the integers from which a task makes its inputs and its constructor's arguments, by old value.
using OtherSizes = std::map<int64_t, int64_t>;

// Those integers. One that the model's own code reads is left out, since a candidate has its own copy of it.
std::vector<const syntax::Node*> size_literals(const syntax::Tree& task);
std::string with_sizes(const syntax::Tree& task, const OtherSizes& sizes);

// How the task's model is called.
struct ModelCall {
  std::string entry_point;
  Precision precision = Precision::Fp32;
  bool train = false;
  bool backward = false;
  bool is_large = false;  // no tensor may be made at its full size
  KC_FIELDS(entry_point, precision, train, backward, is_large)
};

class Tracer {
 public:
  // The time is for all calls together.
  Tracer(Worker worker, Parser& parser, ModelCall call, double seconds);

  // Nothing if the model does not run.
  std::optional<std::vector<Shape>> input_shapes(const std::string& source);
  // Of the task as it is written, and with the other sizes. Throws Unwritable if either does not run.
  Trace trace(const std::string& source, const OtherSizes& sizes);

 private:
  double seconds_left() const;

  Worker worker_;
  Parser* parser_;
  ModelCall call_;
  std::chrono::steady_clock::time_point deadline_;
};

struct Resizing {
  OtherSizes sizes;
  std::optional<std::vector<Shape>> input_shapes;
};

// Changes as many of the task's sizes as it can while the model still runs.
Resizing find_other_sizes(const syntax::Tree& task, Tracer& tracer);

}  // namespace kettlecorn::writer
