#include "generate/conversation.hpp"

#include <fmt/core.h>

#include <map>

#include "judge/reasons.hpp"
#include "spec/code_key.hpp"
#include "spec/reply.hpp"
#include "util/hash.hpp"

namespace kettlecorn {
namespace {

// The feedback that followed the last turn in an earlier run's trajectory, if that is the same so far. The first
// release kept feedback only in those files, and not in the store.
std::string feedback_in(const llm::Trajectory& written, const llm::Trajectory& trajectory) {
  const size_t count = trajectory.turns.size();
  if (written.prompt != trajectory.prompt || written.turns.size() <= count) return "";
  for (size_t i = 0; i < count; ++i) {
    if (written.turns[i].completion.text != trajectory.turns[i].completion.text) return "";
  }
  return written.turns[count - 1].feedback;
}

}  // namespace

Verdict Conversations::judge(const Task& task, const Candidate& candidate) {
  judge_slots_.acquire();
  const std::shared_ptr<void> release(nullptr, [this](void*) { judge_slots_.release(); });
  return judge_->judge(task, candidate).verdict;
}

// Whether the model could not do better in another turn.
bool Conversations::is_final(const llm::Turn& turn) const {
  if (turn.completion.finish == llm::Finish::Failed || turn.completion.finish == llm::Finish::TooLong) return true;
  if (!turn.verdict) return false;
  const Verdict& verdict = *turn.verdict;
  if (verdict.status == Status::Correct)
    return options_->stop_when_correct || (!verdict.speedup && !verdict.has_remedy());
  const Language& asked = *options_->language;
  const bool cannot_run = (!asked.runs_on_cpu && verdict.reason == code_of(Reason::NeedsGpu)) ||
                          (!asked.package.empty() && verdict.reason == code_of(Reason::NeedsPackage));
  return cannot_run || verdict.reason == code_of(Reason::TaskTooLarge) || !is_about_candidate(verdict.status);
}

void Conversations::converse(const Task& task, llm::Trajectory& trajectory) {
  llm::Request request = {.id = fmt::format("{} {}", task.name, trajectory.name.sample),
                          .messages = {{llm::Role::User, trajectory.prompt}}};
  if (options_->run.seed) request.seed = hash64(request.id, *options_->run.seed);
  const fs::path& folder = options_->run.folder;
  const llm::Trajectory written = options_->turns > 1 && fs::exists(folder / trajectory.name.trajectory_file())
                                      ? llm::read_trajectory(folder, trajectory.name)
                                      : llm::Trajectory();
  std::map<std::string, Verdict> correct;
  while (true) {
    llm::Turn turn = {client_->complete(request)};
    if (turn.completion.finish == llm::Finish::Complete) turn.code = extract_code(turn.completion.text);
    if (judge_ != nullptr && !turn.code.empty()) {
      // Timing the same code again would only let noise make it look faster.
      const std::string key = code_key(turn.code);
      turn.verdict = correct.contains(key) ? correct.at(key) : judge(task, {trajectory.name.kernel_file(), turn.code});
      if (turn.verdict->status == Status::Correct) correct.emplace(key, *turn.verdict);
    }
    llm::Turn& last = trajectory.turns.emplace_back(std::move(turn));
    if (std::ssize(trajectory.turns) >= options_->turns) return;
    request.messages.push_back({llm::Role::Assistant, last.completion.text});
    // Turns that were paid for stay, with what the model was told then, even if this judge would say otherwise.
    last.feedback = client_->stored_follow_up(request).value_or(feedback_in(written, trajectory));
    if (last.feedback.empty()) {
      if (is_final(last)) return;
      last.feedback = last.verdict ? llm::feedback_text(*last.verdict)
                                   : llm::no_answer_text(last.completion.finish == llm::Finish::CutOff);
    }
    request.messages.push_back({llm::Role::User, last.feedback});
  }
}

}  // namespace kettlecorn
