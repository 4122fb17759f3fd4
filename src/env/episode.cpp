#include "env/episode.hpp"

#include <fmt/core.h>

#include "task/task_file.hpp"
#include "util/accident.hpp"
#include "util/text.hpp"

namespace kettlecorn::env {
namespace {

const char* why_untimed(const Verdict& verdict) {
  if (verdict.device != kDevices.of(Device::Cuda)) return "there is no GPU";
  return verdict.shrunk ? "the task was shrunk" : "timing is off";
}

}  // namespace

std::string prompt_of(const Episode& episode, JudgeOptions options) {
  options.rules = episode.problem->rules;
  std::string prompt(trim(llm::task_prompt(episode.problem->task, episode.language, options)));
  if (episode.problem->shrunk) {
    prompt +=
        "\n\nThe task will be run at smaller sizes than these, so take every size from the tensors and arguments.";
  }
  if (options.device == Device::Cpu && is_multi_rank(episode.problem->task.source)) {
    prompt += "\n\nThe ranks will run on CPUs, where there is no symmetric memory.";
  }
  if (episode.max_turns > 1) {
    prompt += fmt::format("\n\nYou may answer {} times, and each answer gets feedback.", episode.max_turns);
  }
  return prompt;
}

Verdict judge_code(Judge& judge, const Problem& problem, const std::string& code, const std::stop_token& stop) {
  Verdict verdict = judge.judge(problem.task, {"submission", code}, problem.rules, stop);
  if (verdict.status != Status::Correct) require_room_for_workers();
  if (verdict.status != Status::Unsupported) return verdict;
  const Status of_task = judge.examine(problem.task).status;
  if (of_task != Status::Correct) verdict.status = of_task == Status::InternalError ? of_task : Status::BadTask;
  return verdict;
}

Step settle(Verdict verdict, const Problem& problem, Purse& purse, Baselines& baselines) {
  baselines.apply(problem.key, verdict);
  std::string feedback(trim(llm::feedback_text(verdict)));
  if (verdict.status == Status::Correct && !verdict.timing) {
    feedback +=
        fmt::format("\n\nIt was not timed, since {}: the reward is for correctness alone.", why_untimed(verdict));
  }
  const double reward = purse.pay(verdict);
  return {std::move(verdict), reward, std::move(feedback)};
}

}  // namespace kettlecorn::env
