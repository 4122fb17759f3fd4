#include "synth/model_engine.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "spec/reply.hpp"
#include "spec/task_file.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::synth {
namespace {

constexpr std::string_view kPrompt =
    R"(Write a small PyTorch model, as an exercise for someone who will port it to GPU kernels.

The file must have this form:

```python
import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.fc = nn.Linear(in_features, out_features)

    def forward(self, x):
        return torch.tanh(self.fc(x))


batch_size = 12
in_features = 40
out_features = 24


def get_inputs():
    return [torch.randn(batch_size, in_features)]


def get_init_inputs():
    return [in_features, out_features]
```

Your model must use every operator below, and the output must depend on each. The code after a name shows one way to write it. The order, the wiring, the variables and the settings are yours to choose.

{}
Rules:
- The first input has the shape ({}), or one near it. Further inputs, branches and skip connections are welcome.
- Every size is a module-level integer, and the batch is `batch_size`.
- `forward` returns one float32 tensor, which is finite and changes when the inputs do.
- `forward` draws no random numbers, names no device, and has no branch or shape that depends on a tensor's values.
- Import only torch and math. Do not build or call the model at the top level.

Reply with the whole file in one Python code block.)";

std::string prompt_for(const SampledTask& plan) {
  std::vector<std::string> lines = transformed(plan.operators, [](const OperatorUse& use) {
    return fmt::format("- {}: {}`{}`\n", use.row->name, use.init.empty() ? "" : "`" + use.init + "`, then ", use.code);
  });
  std::ranges::sort(lines);  // or every model would follow the sampler's order
  return fmt::format(kPrompt, join(lines, ""), fmt::join(plan.input_shape, ", "));
}

std::optional<Rejection> assess_finish(const llm::Completion& reply) {
  if (reply.finish == llm::Finish::Complete) return std::nullopt;
  if (reply.finish == llm::Finish::CutOff) return Rejection{Fault::CutOff, "it was cut off, so write less"};
  const std::string_view finish = llm::kFinishes.of(reply.finish);
  return Rejection{Fault::NoReply, fmt::format("{}{}{}", finish, reply.error.empty() ? "" : ": ", reply.error)};
}

}  // namespace

Draft ModelEngine::read(const llm::Completion& reply, const SampledTask& plan) {
  Draft draft = {.source = extract_code(reply.text), .checked = {assess_finish(reply)}};
  // What follows a closed block is only commentary, and may be cut off.
  const bool whole = has_closed_block(reply.text) && TaskOutline(draft.source).has_init_inputs;
  if (draft.checked.rejection && !(reply.finish == llm::Finish::CutOff && whole)) return draft;
  if (draft.source.empty()) return {.checked = {Rejection{Fault::NoCode, "it holds no code"}}};
  draft.checked = checker_->check_untrusted(draft.source, size_);
  if (draft.checked.graph.outline == 0) return draft;
  std::vector<std::string> names;
  for (const Row* row : matcher_.missing(plan.operators, draft.checked.operators)) {
    const int64_t times = std::ranges::count(plan.operators, row, &OperatorUse::row);
    names.push_back(times == 1 ? row->name : fmt::format("{} ({} times)", row->name, times));
  }
  if (!names.empty()) {
    draft.checked.rejection = {Fault::MissingOperators, "its output is not computed with " + join(names, ", ")};
  }
  return draft;
}

Draft ModelEngine::write(const SampledTask& plan, uint64_t seed) {
  llm::Request request = {
      .id = fmt::format("synth {}", seed), .messages = {{llm::Role::User, prompt_for(plan)}}, .seed = seed % INT32_MAX};
  for (int replies = 1;; ++replies) {
    const llm::Completion reply = client_->complete(request);
    if (reply.finish == llm::Finish::Failed) return {.server_error = reply.error};
    Draft draft = read(reply, plan);
    draft.replies = replies;
    draft.checked.reused = reply.reused;
    const auto& rejection = draft.checked.rejection;
    if (!rejection || rejection->fault == Fault::NoReply || replies == tries_ || trim(reply.text).empty()) return draft;
    request.messages.push_back({llm::Role::Assistant, reply.text});
    const std::string feedback = fmt::format(
        "That file cannot be used: {}\n\nMend it, and reply with the whole file in one "
        "Python code block.",
        rejection->message);
    request.messages.push_back({llm::Role::User, client_->stored_follow_up(request).value_or(feedback)});
  }
}

}  // namespace kettlecorn::synth
