// A run folder's answers, with the verdicts of its latest eval and those that generate's turns got.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "export/source.hpp"
#include "llm/trajectory.hpp"
#include "run/verdict_log.hpp"
#include "spec/candidate.hpp"
#include "spec/split.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn::exporting {
namespace {

struct Problem {
  const LoggedTask* logged = nullptr;
  std::vector<llm::SampleName> samples;
};

Solution solution_of(std::string code, const Verdict& verdict, Rules judged_under) {
  Solution solution = {std::move(code), verdict.pure, verdict.speedup, "", fault_of(verdict)};
  if (solution.fault.empty() && !verdict.imported.empty()) solution.fault = "imports_files";
  // Under no rules, PyTorch alone is correct.
  if (solution.fault.empty() && judged_under == Rules::None && verdict.pure != true) solution.fault = "not_pure";
  return solution;
}

// The fastest first, and of those that were not timed the shortest. The same code is not given twice.
void rank(std::vector<Solution>& solutions) {
  std::ranges::stable_sort(solutions, {}, [](const Solution& one) {
    return std::tuple(!one.fault.empty(), -one.speedup.value_or(0), one.code.size());
  });
  std::map<std::string_view, Solution*> firsts;
  for (Solution& solution : solutions) {
    if (!solution.fault.empty()) continue;
    Solution* first = firsts.emplace(trim(solution.code), &solution).first->second;
    if (first == &solution) continue;
    solution.fault = "duplicate";
    if (first->reasoning.empty()) first->reasoning = solution.reasoning;
  }
}

bool has_finished(const LoggedRun& log) {
  const auto is_unjudged = [](const LoggedAnswer& answer) { return answer.verdict.status == Status::InternalError; };
  return log.finished && std::ranges::none_of(log.tasks, [&](const LoggedTask& task) {
           return std::ranges::any_of(task.answers, is_unjudged);
         });
}

// A run that is killed leaves no summary, and one that is stopped counts fewer outcomes than samples.
bool has_generate_finished(const fs::path& folder) {
  for (const char* name : {"generate_summary.kettlecorn.json", "generate_summary.json"}) {
    if (!fs::exists(folder / name)) continue;
    const Json summary = parse_json(read_file(folder / name)).value_or(Json());
    if (!summary.is_object() || !summary.contains("outcomes")) continue;
    int64_t sampled = 0;
    for (const auto& [outcome, count] : summary.at("outcomes").items())
      sampled += outcome == "failed" ? 0 : count.get<int64_t>();
    return summary.value("samples", Json()) == sampled;
  }
  return false;
}

class AnswerSource final : public Source {
 public:
  explicit AnswerSource(const Options& options) : folder_(options.source) {
    if (options.permissive || !options.licences.empty() || !options.audit.empty()) {
      throw UserError("--permissive, --license and --audit are for a dataset, and not for a model's answers");
    }
    if (fs::exists(folder_ / "kettlecorn.sqlite")) store_.emplace(folder_);
    const bool evaluated = store_ && has_verdict_log(*store_, RunKind::Eval);
    if (evaluated) read_log();
    const std::vector<llm::SampleName> names = llm::list_trajectories(folder_);
    if (!options.partial && !(evaluated ? has_finished(log_) : names.empty() || has_generate_finished(folder_))) {
      throw UserError(
          fmt::format("the {0} in {1} has not finished: run that {0} again, or give --partial to export what it has",
                      evaluated ? "eval" : "generate", folder_.string()));
    }
    for (const llm::SampleName& name : names) problems_[{name.level, name.problem}].samples.push_back(name);
    raw_ = !names.empty() && llm::read_trajectory(folder_, names.front()).api == llm::Api::Completions;
    if (problems_.empty()) {
      throw UserError(folder_.string() +
                      (options.best > 0
                           ? " holds no model's answers for --best: run generate and eval"
                           : " holds neither a dataset nor judged answers: run build, or generate and eval"));
    }
    next_ = problems_.begin();
  }

  int64_t size() const override { return std::ssize(problems_); }
  bool is_raw() const override { return raw_; }

  std::optional<Entry> next() override {
    if (next_ == problems_.end()) return std::nullopt;
    const auto& [number, problem] = *next_++;
    Entry entry = {.task = {{.level = number.first, .problem = number.second}, ""}, .judge = judge_};
    if (problem.logged != nullptr) add_logged(*problem.logged, entry);
    const size_t logged = entry.solutions.size();
    // A task may have been edited between two commands, and a verdict holds only for the text that it was given.
    std::string hash = problem.logged == nullptr ? "" : hash_hex({entry.task.source()});
    for (const llm::SampleName& name : problem.samples) {
      const llm::Trajectory trajectory = llm::read_trajectory(folder_, name);
      if (hash.empty()) hash = trajectory.task_hash;
      if (hash == trajectory.task_hash) {
        add_trajectory(trajectory, logged, entry);
      } else {
        entry.solutions.push_back({.fault = "task_changed"});
      }
    }
    rank(entry.solutions);
    if (entry.split_id.empty()) entry.split_id = split_id(entry.task);
    return entry;
  }

 private:
  void read_log() {
    log_ = read_verdict_log(*store_, RunKind::Eval);
    const Json settings = Json::parse(log_.settings);
    judged_under_ = kRules.find(settings.value("rules", "")).value_or(Rules::Mixed);
    judge_.precision = kPrecisions.find(settings.value("precision", "")).value_or(Precision::Fp32);
    judge_.mode = kModes.find(settings.value("mode", "")).value_or(Mode::Eval);
    judge_.backward = settings.value("backward", false);
    for (const LoggedTask& task : log_.tasks) {
      if (!task.answers.empty()) problems_[{task.level, task.problem}].logged = &task;
    }
  }

  void add_logged(const LoggedTask& task, Entry& entry) {
    const std::string source = logged_code(*store_, RunKind::Eval, task);
    entry.task = Task({task.id, task.level, task.problem}, source).guessing_from(fs::path(task.id).filename().string());
    entry.split_id = split_id(entry.task);
    for (const LoggedAnswer& answer : task.answers) {
      std::string code = logged_code(*store_, RunKind::Eval, answer);
      if (code.empty()) continue;
      const Solution& solution =
          entry.solutions.emplace_back(solution_of(std::move(code), answer.verdict, judged_under_));
      if (!solution.fault.empty()) continue;
      for (const Candidate candidate("", solution.code); const Language* language : candidate.languages()) {
        if (language != &kTriton) entry.language = language;
      }
    }
  }

  // Where eval has judged a turn's code, its verdict holds.
  static void add_trajectory(const llm::Trajectory& trajectory, size_t logged, Entry& entry) {
    entry.task = trajectory.task;
    entry.prompt = trajectory.prompt;
    entry.system = trajectory.system;
    entry.origin = {{"model", trajectory.model}};
    entry.language = trajectory.language;
    entry.judge.rules = trajectory.rules;
    for (const llm::Turn& turn : trajectory.turns) {
      // A later turn's reasoning is about feedback, which an example does not show.
      const std::string reasoning = &turn == &trajectory.turns.front() ? turn.completion.reasoning : "";
      bool known = turn.code.empty();
      for (Solution& solution : std::span(entry.solutions).first(known ? 0 : logged)) {
        if (solution.code != turn.code) continue;
        if (solution.reasoning.empty()) solution.reasoning = reasoning;
        if (!solution.speedup && turn.verdict) solution.speedup = turn.verdict->speedup;
        known = true;
      }
      if (known) continue;
      Solution solution = turn.verdict ? solution_of(turn.code, *turn.verdict, trajectory.rules)
                                       : Solution{.code = turn.code, .fault = "not_judged"};
      solution.reasoning = reasoning;
      entry.solutions.push_back(std::move(solution));
    }
  }

  fs::path folder_;
  std::optional<StoreSnapshot> store_;
  LoggedRun log_;
  bool raw_ = false;
  Rules judged_under_ = Rules::Mixed;
  JudgeOptions judge_;
  std::map<std::pair<int64_t, int64_t>, Problem> problems_;
  decltype(problems_)::iterator next_;
};

}  // namespace

std::unique_ptr<Source> open_answers(const Options& options) { return std::make_unique<AnswerSource>(options); }

}  // namespace kettlecorn::exporting
