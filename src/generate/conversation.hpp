#pragma once

#include <semaphore>

#include "generate/generate.hpp"
#include "llm/client.hpp"
#include "llm/trajectory.hpp"

namespace kettlecorn {

// Takes a sample through its turns: a reply, its verdict, the feedback. Thread-safe.
class Conversations {
 public:
  // Without a judge there is one turn.
  Conversations(const GenerateOptions& options, llm::Client& client, StoredJudge* judge)
      : options_(&options), client_(&client), judge_(judge), judge_slots_(options.run.threads) {}

  // Adds the turns. `task` is the set's, not the rewritten one that the prompt shows: eval will judge against it too.
  void converse(const Task& task, llm::Trajectory& trajectory);

 private:
  Verdict judge(const Task& task, const Candidate& candidate);
  bool is_final(const llm::Turn& turn) const;

  const GenerateOptions* options_;
  llm::Client* client_;
  StoredJudge* judge_;
  std::counting_semaphore<> judge_slots_;
};

}  // namespace kettlecorn
