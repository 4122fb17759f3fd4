#include "trajectories/lesson.hpp"

#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

namespace kettlecorn::trajectories {

uint64_t Lesson::draw(std::string_view question) const {
  return hash64(question, hash64(task().source(), run_.judge().options().seed));
}

std::string Lesson::answer(const std::string& triton_code) const {
  const std::optional<std::string> code = form_.answer(triton_code, parser);
  if (!code) throw InternalError("the pair does not define its class");
  return std::string(trim(*code)) + '\n';
}

llm::Turn Lesson::judged(std::string code, const std::string& said) const {
  const Verdict verdict = run_.judge().judge(task(), {"answer", code}, {.precision = conditions().precision}).verdict;
  if (verdict.status == Status::InternalError) throw InternalError(verdict.message);
  llm::Turn turn = {.completion = {.finish = llm::Finish::Complete}, .code = std::move(code), .verdict = verdict};
  say(turn, said);
  return turn;
}

std::optional<WorkCounts> Lesson::counted(const std::string& code) const {
  return count_work(run_.judge().live(), task(), {"answer", code}, conditions().precision);
}

void Lesson::add(std::vector<llm::Turn> turns) {
  llm::Trajectory trajectory = blank_;
  trajectory.name.sample = std::ssize(result.trajectories);
  trajectory.turns = std::move(turns);
  trajectory.turns.back().feedback.clear();
  for (llm::Turn& turn : trajectory.turns) {
    if (turn.verdict) turn.verdict->candidate = trajectory.name.kernel_file();
  }
  result.trajectories.push_back(llm::trajectory_to_json(trajectory));
}

void Lesson::drop(std::string reason, std::string message) {
  result.dropped = std::move(reason);
  result.message = std::move(message);
}

void say(llm::Turn& turn, const std::string& said) {
  turn.completion.text = said + (said.empty() ? "" : "\n\n") + llm::fenced(turn.code);
}

}  // namespace kettlecorn::trajectories
