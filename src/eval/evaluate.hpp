// Judges a model's answers to a set of tasks, and scores them.
#pragma once

#include <string>
#include <vector>

#include "pipeline/run.hpp"
#include "task/task_set.hpp"

namespace kettlecorn {

enum class Protocol : uint8_t { Kettlecorn, KernelBench };
inline constexpr auto kProtocols = names_of<Protocol>("kettlecorn", "kernelbench");

struct EvalOptions {
  RunOptions run;
  fs::path tasks;
  Selection selection;
  fs::path answers;  // if empty, they are the run folder's files
  std::string field;
  Protocol protocol = Protocol::Kettlecorn;  // KernelBench's is applied beside ours
  fs::path compare;
  std::vector<int> ks;
};

struct EvalReport {
  std::string text;
  std::string json;             // as written to eval_summary.json
  int64_t internal_errors = 0;  // answers left unjudged by a fault of ours
};

EvalReport evaluate(const EvalOptions& options);

}  // namespace kettlecorn
