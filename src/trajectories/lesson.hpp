// What making trajectories from one pair needs, and what comes of it.
#pragma once

#include "judge/counts.hpp"
#include "llm/trajectory.hpp"
#include "run/run.hpp"
#include "spec/standard_form.hpp"
#include "syntax/parser.hpp"
#include "util/typed_json.hpp"

namespace kettlecorn::trajectories {

// A mistake or a technique that was tried.
struct Attempt {
  std::string name;
  std::string result;  // kTaught, or why it is in no trajectory
  std::string code;    // kept where it is worth a look
  std::string message;
  KC_FIELDS(name, result, code, message)
};
inline constexpr const char* kTaught = "taught";

struct RowResult {
  std::string task_id;
  int64_t problem = 0;
  std::vector<Json> trajectories;
  std::vector<Attempt> attempts;
  std::string dropped;  // why there is no trajectory
  std::string message;
  KC_FIELDS(task_id, problem, trajectories, attempts, dropped, message)
};
inline constexpr const char* kInternalError = "internal_error";

// One pair's answers are shown and judged in KernelBench's form, so the judge's line numbers are those of the text.
class Lesson {
 public:
  // `blank` has all but its turns.
  Lesson(Run& run, Parser& parser, StandardForm form, llm::Trajectory blank)
      : parser(parser), run_(run), form_(std::move(form)), blank_(std::move(blank)) {}

  const Task& task() const { return form_.task(); }
  const llm::Conditions& conditions() const { return blank_.conditions.value(); }
  Rules rules() const { return blank_.rules; }
  // The same in every run with this seed.
  uint64_t draw(std::string_view question) const;

  // A written pair, with `ModelNew`. Throws an InternalError if it has no such class.
  std::string answer(const std::string& triton_code) const;
  // `said` comes before the code. Throws an InternalError if a fault of ours leaves it unjudged.
  llm::Turn judged(std::string code, const std::string& said = "") const;
  std::optional<WorkCounts> counted(const std::string& code) const;

  void add(std::vector<llm::Turn> turns);
  void drop(std::string reason, std::string message = "");

  Parser& parser;
  RowResult result;

 private:
  Run& run_;
  StandardForm form_;
  llm::Trajectory blank_;
};

// The turn's reply, for another text before its code.
void say(llm::Turn& turn, const std::string& said);
inline bool is_correct(const llm::Turn& turn) { return turn.verdict && turn.verdict->status == Status::Correct; }

}  // namespace kettlecorn::trajectories
