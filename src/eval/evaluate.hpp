// Judges a model's answers to a set of tasks, and scores them.
#pragma once

#include <string>
#include <vector>

#include "eval/summary.hpp"
#include "run/division.hpp"
#include "run/run.hpp"
#include "spec/task_set.hpp"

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
  bool prune = false;          // remove the folder's verdicts on other answers
  std::optional<Shard> shard;  // judge only its answers, and score none
  fs::path shard_folder;       // for its store
};

EvalReport evaluate(const EvalOptions& options);

}  // namespace kettlecorn
