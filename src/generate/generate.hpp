// Samples a language model's answers into a run folder, for eval.
#pragma once

#include <exception>

#include "llm/messages.hpp"
#include "llm/prompts.hpp"
#include "run/run.hpp"
#include "spec/task_set.hpp"

namespace kettlecorn {

struct GenerateOptions {
  RunOptions run;
  llm::ClientOptions client;
  fs::path tasks;
  Selection selection;
  const Language* language = &kTriton;
  fs::path prompt_template;
  int samples = 1;
  int turns = 1;
  bool stop_when_correct = false;  // it does anyway where nothing is timed
};

struct GenerateReport {
  std::string text;
  std::string json;         // as written to generate_summary.json
  std::exception_ptr stop;  // why the run is not complete
};

GenerateReport generate(const GenerateOptions& options);

// Prints the prompts, and asks nothing of the model.
void print_prompts(const GenerateOptions& options, bool json);

}  // namespace kettlecorn
