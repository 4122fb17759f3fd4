#include "serve/episode.hpp"

#include <fmt/core.h>

#include "spec/code_key.hpp"
#include "spec/reply.hpp"
#include "util/accident.hpp"
#include "util/digest.hpp"
#include "util/text.hpp"

namespace kettlecorn::env {
namespace {

const char* why_untimed(const Verdict& verdict) {
  if (verdict.device != kDevices.of(Device::Cuda)) return "there is no GPU";
  return verdict.shrunk ? "the task was shrunk" : "timing is off";
}

llm::NextGoal goal_after(const Verdict& correct, const RewardOptions& reward) {
  if (correct.timing && reward.kind != RewardKind::Correctness) return llm::NextGoal::Faster;
  return reward.by_kernel_share && correct.pure != true ? llm::NextGoal::MoreInKernels : llm::NextGoal::Nothing;
}

}  // namespace

Submission::Submission(std::string text)
    : reply(std::move(text)),
      code(extract_code(reply)),
      reply_digest(sha256_of(reply)),
      code_digest(sha256_of(code)),
      key(code_key(code)) {}

std::string prompt_of(const Episode& episode, JudgeOptions options) {
  options.rules = episode.problem->rules;
  std::string prompt(trim(llm::task_prompt(episode.problem->task, *episode.language, options)));
  if (episode.problem->shrunk && episode.problem->task.definition() == nullptr) {
    prompt +=
        "\n\nThe task will be run at smaller sizes than these, so take every size from the tensors and arguments.";
  }
  if (options.device == Device::Cpu && episode.problem->task.is_multi_rank()) {
    prompt += "\n\nThe ranks will run on CPUs, where there is no symmetric memory.";
  }
  if (episode.max_turns > 1) {
    prompt += fmt::format("\n\nYou may answer up to {} times, and each answer gets feedback.", episode.max_turns);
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

Step make_step(Verdict verdict, const std::string& key, const Problem& problem, RewardTracker& rewards,
               Baselines& baselines) {
  baselines.apply(problem.key, verdict);
  if (verdict.status != Status::Correct) return {verdict, 0, std::string(trim(llm::feedback_text(verdict)))};
  const double best_before = rewards.best();
  const double reward = rewards.reward_for(verdict, key);
  std::string remarks;
  if (!verdict.timing) remarks += fmt::format(" It was not timed, since {}.", why_untimed(verdict));
  if (best_before > 0 && rewards.best() <= best_before) remarks += " It is not clearly better than your best so far.";
  const llm::NextGoal goal = goal_after(verdict, rewards.options());
  return {verdict, reward, std::string(trim(llm::correct_answer_text(verdict, remarks, goal))),
          goal == llm::NextGoal::Nothing};
}

}  // namespace kettlecorn::env
