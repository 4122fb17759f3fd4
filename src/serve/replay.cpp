#include "serve/replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "spec/reply.hpp"
#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"
#include "util/status_line.hpp"
#include "util/table.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn::env {
namespace {

constexpr int kExportFormat = 1;

bool is_solved(const Episode& episode) {
  return std::ranges::any_of(episode.steps, [](const Step& step) { return step.verdict.status == Status::Correct; });
}

Json step_to_json(const Step& step) {
  const bool is_paid = is_about_candidate(step.verdict.status);
  return {{"verdict", verdict_to_json(step.verdict)},
          {"reward", is_paid ? Json(step.reward) : Json()},
          {"feedback", step.feedback}};
}

// `again` is empty, or has a new outcome for each step.
Json episode_to_json(const StoredEpisode& stored, const std::vector<Step>& again) {
  const Episode& episode = stored.episode;
  const Problem& problem = *episode.problem;
  Json steps = Json::array();
  for (size_t i = 0; i < episode.steps.size(); ++i) {
    Json& step = steps.emplace_back(step_to_json(episode.steps[i]));
    step.update({{"turn", i + 1}, {"reply", stored.replies[i]}, {"code", extract_code(stored.replies[i])}});
    if (!again.empty()) step["again"] = step_to_json(again[i]);
  }
  return {{"format", kExportFormat},
          {"episode_id", episode.id},
          {"started", stored.started},
          {"task_id", problem.task.name},
          {"task", problem.task.source()},
          {"entry_point", problem.task.entry_point()},
          {"language", episode.language->name},
          {"rules", kRules.of(problem.rules)},
          {"problem", stored.prompt},
          {"max_turns", episode.max_turns},
          {"done", episode.done()},
          {"steps", steps}};
}

// Judges one file's episodes under its server's terms.
class Rejudge {
 public:
  Rejudge(const ReplayOptions& options, const Terms& terms, StatusLine& status)
      : options_(options), reward_(terms.reward), judge_(options.workers, terms.judge), status_(status) {}

  std::vector<std::vector<Step>> run(const std::vector<StoredEpisode>& batch) {
    std::vector<std::vector<Step>> steps(batch.size());
    std::vector<std::pair<size_t, size_t>> order;
    for (size_t i = 0; i < batch.size(); ++i) {
      steps[i].resize(batch[i].replies.size());
      for (size_t turn = 0; turn < steps[i].size(); ++turn) order.emplace_back(i, turn);
    }
    std::ranges::stable_sort(order, {}, [&](auto place) { return batch[place.first].episode.problem->key; });
    parallel_for(order.size(), options_.jobs, [&](size_t job) {
      const auto [i, turn] = order[job];
      Problem problem = *batch[i].episode.problem;
      problem.rules = options_.rules.value_or(problem.rules);
      steps[i][turn].verdict = judge_code(judge_, problem, extract_code(batch[i].replies[turn]), {});
      status_.advance(steps[i][turn].verdict.status == Status::Correct, false);
    });
    for (size_t i = 0; i < batch.size(); ++i) {
      RewardTracker rewards(reward_);
      for (size_t turn = 0; turn < steps[i].size(); ++turn) {
        const std::string key = Submission(batch[i].replies[turn]).key;
        steps[i][turn] = make_step(steps[i][turn].verdict, key, *batch[i].episode.problem, rewards, baselines_);
      }
    }
    return steps;
  }

 private:
  const ReplayOptions& options_;
  RewardOptions reward_;
  Judge judge_;
  StatusLine& status_;
  Baselines baselines_;
};

class Totals {
 public:
  int64_t internal_errors = 0;

  bool empty() const { return episodes_ == 0; }

  void add(const Episode& episode, const std::vector<Step>& again) {
    ++episodes_;
    solved_ += is_solved(episode) ? 1 : 0;
    for (size_t i = 0; i < episode.steps.size(); ++i) {
      const Step& step = episode.steps[i];
      ++steps_;
      ++statuses_[step.verdict.status].first;
      reward_.first += step.reward;
      if (again.empty()) continue;
      const Verdict& now = again[i].verdict;
      ++statuses_[now.status].second;
      reward_.second += again[i].reward;
      internal_errors += now.status == Status::InternalError ? 1 : 0;
      if (now.status == step.verdict.status || ++changed_ > kShownChanges) continue;
      changes_ +=
          one_line(fmt::format("{} turn {} ({}): {} is now {} ({})", episode.id, i + 1, episode.problem->task.name,
                               kStatuses.of(step.verdict.status), kStatuses.of(now.status), now.reason)) +
          "\n";
    }
  }

  std::string text(bool judged_again) const {
    Table table = {{"status", "steps", "again"}};
    for (const auto& [status, counts] : statuses_) {
      table.push_back({std::string(kStatuses.of(status)), std::to_string(counts.first), std::to_string(counts.second)});
    }
    const auto mean = [&](double sum) { return fmt::format("{:.3f}", sum / std::max<double>(1, steps_)); };
    table.push_back({"mean reward", mean(reward_.first), mean(reward_.second)});
    for (auto& row : table) row.resize(judged_again ? 3 : 2);
    return fmt::format(
        "{}, {} solved, {}\n{}{}", format_count(episodes_, "episode"), solved_, format_count(steps_, "step"),
        format_table(table),
        judged_again ? fmt::format("{} changed status\n{}", format_count(changed_, "step"), changes_) : "");
  }

 private:
  static constexpr int64_t kShownChanges = 20;
  int64_t episodes_ = 0;
  int64_t solved_ = 0;
  int64_t steps_ = 0;
  int64_t changed_ = 0;
  std::map<Status, std::pair<int64_t, int64_t>> statuses_;
  std::pair<double, double> reward_;
  std::string changes_;
};

using Sink = std::function<void(const std::string& line)>;

Totals replay_into(const Sink& out, const std::vector<fs::path>& files, const ReplayOptions& options) {
  Totals totals;
  std::optional<StatusLine> status;
  if (options.judge_again) status.emplace("steps", "correct");
  int64_t expected = 0;
  for (const fs::path& file : files) {
    EpisodeReader reader(file);
    std::optional<Rejudge> rejudge;
    for (std::vector<StoredEpisode> batch; !(batch = reader.next()).empty();) {
      std::erase_if(batch, [&](const StoredEpisode& stored) {
        return (!options.task_id.empty() && stored.episode.problem->task.name != options.task_id) ||
               (options.only_solved && !is_solved(stored.episode));
      });
      std::vector<std::vector<Step>> again(batch.size());
      if (status && !batch.empty()) {
        for (const StoredEpisode& stored : batch) expected += stored.episode.turn();
        status->expect(expected, false);
        if (!rejudge) rejudge.emplace(options, reader.terms(options.asked, options.is_asked), *status);
        again = rejudge->run(batch);
      }
      for (size_t i = 0; i < batch.size(); ++i) {
        totals.add(batch[i].episode, again[i]);
        if (out) out(dump_json(episode_to_json(batch[i], again[i])));
      }
    }
  }
  return totals;
}

}  // namespace

int64_t replay(const ReplayOptions& options) {
  const std::vector<fs::path> files = episode_files(options.source);
  if (options.output.empty()) {
    const Sink print = [](const std::string& line) { fmt::print("{}\n", line); };
    const Totals totals = replay_into(options.json ? print : Sink(), files, options);
    if (!options.json) fmt::print("{}", totals.text(options.judge_again));
    return totals.internal_errors;
  }
  std::error_code error;
  if (contains(options.output.filename().string(), ".sqlite") ||
      (fs::exists(options.output, error) && !fs::is_regular_file(options.output))) {
    throw UserError(
        fmt::format("{} is no place for JSON Lines: name a .jsonl file, or use --json", options.output.string()));
  }
  if (const std::string start = read_start(options.output, 64);
      !start.empty() && !contains(start, R"(,"episode_id":)")) {
    throw UserError(options.output.string() + " holds no episodes, and is left as it is: name another file");
  }
  fs::create_directories(fs::absolute(options.output).parent_path(), error);
  const fs::path partial = options.output.string() + ".partial";
  std::ofstream out(partial);
  if (!out) throw UserError("cannot write " + options.output.string());
  try {
    const Totals totals = replay_into([&](const std::string& line) { out << line << '\n'; }, files, options);
    if (totals.empty()) throw UserError("no episode matches, so " + options.output.string() + " is not written");
    if (!out.flush()) throw_errno("cannot write " + options.output.string());
    fs::rename(partial, options.output);
    fmt::print(options.json ? stderr : stdout, "{}", totals.text(options.judge_again));
    return totals.internal_errors;
  } catch (...) {
    fs::remove(partial, error);
    throw;
  }
}

}  // namespace kettlecorn::env
