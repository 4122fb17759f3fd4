#pragma once

#include "llm/client.hpp"
#include "synth/checker.hpp"
#include "synth/operator_matcher.hpp"

namespace kettlecorn::synth {

struct Draft {
  std::string source;
  Checked checked;
  int replies = 0;
  std::optional<std::string> server_error;  // why the server gave no reply; this does not reject the sample
};

// Has a language model write a task around the operators of a sampled one, which shows that they can go
// together. Thread-safe.
class ModelEngine {
 public:
  ModelEngine(llm::Client& client, Checker& checker, TaskSize size, int tries)
      : client_(&client), checker_(&checker), matcher_(checker), size_(size), tries_(tries) {}

  // The first draft that passes, or else the last. Each failure goes back to the model.
  Draft write(const SampledTask& plan, uint64_t seed);

 private:
  Draft read(const llm::Completion& reply, const SampledTask& plan);

  llm::Client* client_;
  Checker* checker_;
  OperatorMatcher matcher_;
  TaskSize size_;
  int tries_;
};

}  // namespace kettlecorn::synth
