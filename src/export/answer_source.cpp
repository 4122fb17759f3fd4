// A run folder's answers, with the verdicts of its latest eval and those that generate's turns got.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>

#include "dataset/split_log.hpp"
#include "export/format.hpp"
#include "export/held_out.hpp"
#include "run/verdict_log.hpp"
#include "spec/candidate.hpp"
#include "spec/solution.hpp"
#include "spec/split.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::exporting {
namespace {

struct Problem {
  const LoggedTask* logged = nullptr;
  std::vector<llm::SampleName> samples;
};

Solution solution_of(std::string code, const Verdict& verdict, Rules judged_under) {
  Solution solution = {std::move(code), verdict.pure, verdict.speedup, "", fault_of(verdict)};
  if (solution.fault.empty() && (!verdict.imported.empty() || is_solution(solution.code)))
    solution.fault = "imports_files";
  // Under no rules, PyTorch alone is correct.
  if (solution.fault.empty() && judged_under == Rules::None && verdict.pure != true) solution.fault = "not_pure";
  return solution;
}

// The fastest first, and of those that were not timed the highest in a ladder, or the shortest. The same code is not
// given twice.
void rank(std::vector<Solution>& solutions) {
  std::ranges::stable_sort(solutions, {}, [](const Solution& one) {
    return std::tuple(!one.fault.empty(), -one.speedup.value_or(0), -one.rung, one.code.size());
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

class AnswerSource final : public Source {
 public:
  explicit AnswerSource(const Options& options)
      : folder_(options.source),
        trajectories_(options.episodes ? *options.episodes : llm::trajectories_in(folder_)),
        keeps_conversations_(options.format->unit == Unit::Conversation) {
    const std::vector<llm::SampleName>& names = trajectories_.names;
    const llm::Trajectory first = names.empty() ? llm::Trajectory() : trajectories_.read(names.front());
    if (!options.audit.empty() || (!first.licences && (options.permissive || !options.licences.empty()))) {
      throw UserError("--permissive, --license and --audit are for a dataset, and not for a model's answers");
    }
    if (!options.episodes && fs::exists(folder_ / "kettlecorn.sqlite")) store_.emplace(folder_);
    const bool evaluated = store_ && has_verdict_log(*store_, RunKind::Eval);
    if (evaluated) read_log();
    if (!options.partial && !(evaluated ? has_finished(log_) : trajectories_.finished)) {
      throw UserError(
          fmt::format("the {0} in {1} has not finished: run that {0} again, or give --partial to export what it has",
                      evaluated            ? "eval"
                      : first.kind.empty() ? "generate"
                                           : "command",
                      folder_.string()));
    }
    for (const llm::SampleName& name : names) problems_[{name.level, name.problem}].samples.push_back(name);
    raw_ = first.api == llm::Api::Completions;
    is_from_dataset_ = first.licences.has_value();
    if (keeps_conversations_ && names.empty())
      throw UserError(folder_.string() + " holds no conversation: name a folder of generate, trajectories or serve");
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

  std::optional<std::vector<bool>> like_held_out(int eval_percent) override {
    if (!is_from_dataset_) return std::nullopt;
    const SplitLog log = store_ ? read_split_log(*store_) : SplitLog();
    const std::vector<bool> of_rows = find_like_held_out(transformed(log.rows, [&](const SplitRow& row) {
      return SplitTask{split_of(row.split_id, eval_percent) == Split::Eval, row.text};
    }));
    return transformed(problems_, [&](const auto& problem) -> bool {
      const auto row = std::ranges::lower_bound(log.rows, problem.first.second, {}, &SplitRow::problem);
      if (log.is_whole && row != log.rows.end() && row->problem == problem.first.second)
        return of_rows[row - log.rows.begin()];
      throw UserError(folder_.string() +
                      " does not know its dataset's whole split: run `trajectories` to its end, and merge any shards");
    });
  }

  std::optional<Entry> next() override {
    if (next_ == problems_.end()) return std::nullopt;
    const auto& [number, problem] = *next_++;
    Entry entry = {.task = {{.level = number.first, .problem = number.second}, ""}, .judge = judge_};
    if (problem.logged != nullptr) add_logged(*problem.logged, entry);
    const size_t logged = entry.solutions.size();
    // A task may have been edited between two commands, and a verdict holds only for the text that it was given.
    std::string hash = problem.logged == nullptr ? "" : hash_hex({entry.task.source()});
    for (const llm::SampleName& name : problem.samples) {
      const llm::Trajectory trajectory = trajectories_.read(name);
      if (hash.empty()) hash = trajectory.task_hash;
      if (hash == trajectory.task_hash) {
        add_trajectory(trajectory, logged, entry);
      } else {
        entry.solutions.push_back({.fault = "task_changed"});
        entry.conversations.push_back({.turns = {{.solution = entry.solutions.back()}}});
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
  void add_trajectory(const llm::Trajectory& trajectory, size_t logged, Entry& entry) const {
    entry.task = trajectory.task;
    entry.prompt = trajectory.prompt;
    entry.system = trajectory.system;
    entry.keeps_names = trajectory.kind == "episode";
    entry.origin = trajectory.origin;
    if (!trajectory.model.empty()) entry.origin.emplace_back("model", trajectory.model);
    entry.licences = trajectory.licences;
    entry.language = trajectory.language;
    entry.judge.rules = trajectory.rules;
    if (const auto& conditions = trajectory.conditions) {
      entry.judge.precision = conditions->precision;
      entry.judge.mode = conditions->mode;
      entry.judge.backward = conditions->backward;
    }
    Conversation conversation = {trajectory.system, trajectory.prompt};
    for (int index = 0; const llm::Turn& turn : trajectory.turns) {
      Solution own = turn.verdict
                         ? solution_of(turn.code, *turn.verdict, trajectory.rules)
                         : Solution{.code = turn.code, .fault = turn.code.empty() ? "not_correct" : "not_judged"};
      own.rung = trajectory.kind == "optimise" ? index : -1;
      // A later turn's reasoning is about feedback, which only a conversation shows.
      own.reasoning = index++ == 0 ? turn.completion.reasoning : "";
      bool known = turn.code.empty();
      for (Solution& solution : std::span(entry.solutions).first(known ? 0 : logged)) {
        if (solution.code != turn.code) continue;
        if (solution.reasoning.empty()) solution.reasoning = own.reasoning;
        // A ladder's steps are compared by the times of one run.
        if (!solution.speedup || own.rung >= 0) solution.speedup = own.speedup;
        solution.rung = own.rung;
        own = solution;
        known = true;
      }
      if (!known) entry.solutions.push_back(own);
      own.reasoning = turn.completion.reasoning;
      if (keeps_conversations_) conversation.turns.push_back({turn.completion.text, turn.feedback, std::move(own)});
    }
    entry.conversations.push_back(std::move(conversation));
  }

  fs::path folder_;
  llm::TrajectorySet trajectories_;
  bool keeps_conversations_;
  std::optional<StoreSnapshot> store_;
  LoggedRun log_;
  bool raw_ = false;
  bool is_from_dataset_ = false;
  Rules judged_under_ = Rules::Mixed;
  JudgeOptions judge_;
  std::map<std::pair<int64_t, int64_t>, Problem> problems_;
  decltype(problems_)::iterator next_;
};

}  // namespace

std::unique_ptr<Source> open_answers(const Options& options) { return std::make_unique<AnswerSource>(options); }

}  // namespace kettlecorn::exporting
