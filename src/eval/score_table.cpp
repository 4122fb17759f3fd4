#include "eval/score_table.hpp"

#include <fmt/core.h>

#include "util/table.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"

namespace kettlecorn {
namespace {

using Tasks = std::vector<TaskAttempts>;

std::map<int64_t, Tasks> by_level(const Tasks& tasks) {
  std::map<int64_t, Tasks> levels;
  for (const TaskAttempts& task : tasks) levels[task.level].push_back(task);
  return levels;
}

Tasks answered_at_size(Tasks tasks, bool shrunk) {
  std::erase_if(tasks, [&](const TaskAttempts& task) { return task.attempts.empty() || task.shrunk != shrunk; });
  return tasks;
}

std::string fraction(int64_t part, int64_t whole) {
  if (whole == 0) return "-";
  return fmt::format("{:.1f}% ({}/{})", 100 * static_cast<double>(part) / static_cast<double>(whole), part, whole);
}

std::string percent(const Share& share) { return fmt::format("{:.1f}% of {}", 100 * share.value, share.tasks); }

// Cells by their row's rank and title: columns need not all have the same rows.
using Cells = std::map<std::tuple<int, double, std::string>, std::string>;

Cells cells_of(const Scores& scores) {
  Cells cells;
  cells[{0, 0, "tasks scored"}] = std::to_string(scores.tasks);
  if (scores.unanswered > 0) cells[{0, 1, "  unanswered, so unsolved"}] = std::to_string(scores.unanswered);
  for (const auto& [status, ids] : scores.excluded) {
    cells[{0, 2, fmt::format("tasks excluded: {}", kStatuses.of(status))}] = std::to_string(ids.size());
  }
  if (scores.short_of_answers > 0) {
    const std::string title = fmt::format("  with fewer than {} answers", scores.pass_at.rbegin()->first);
    cells[{0, 1.5, title}] = std::to_string(scores.short_of_answers);
  }
  cells[{1, 0, "compiled"}] = fraction(scores.compiled, scores.answers);
  cells[{1, 2, "correct"}] = fraction(scores.correct, scores.answers);
  cells[{1, 1, "correct and pure"}] = scores.pure ? fraction(*scores.pure, scores.answers) : "-";
  for (const auto& [status, count] : scores.statuses) {
    if (status == Status::Correct) continue;
    const std::string title =
        fmt::format("  {}{}", kStatuses.of(status), is_about_candidate(status) ? "" : " (not scored)");
    cells[{2, static_cast<int>(status), title}] = std::to_string(count);
  }
  for (const auto& [k, share] : scores.pass_at) cells[{3, k, fmt::format("pass@{}", k)}] = percent(share);
  for (const auto& [p, share] : scores.fast) {
    cells[{4, p, fmt::format("fast_{:g}", p)}] = percent(share);
    if (scores.answers > scores.tasks - scores.unanswered) {
      cells[{5, p, fmt::format("fast_{:g}, best answer", p)}] = percent(scores.fast_best.at(p));
    }
  }
  if (scores.fast.empty()) cells[{4, 1, "fast_1"}] = "not timed";
  const std::string none = scores.fast.empty() ? "not timed" : "-";
  cells[{6, 0, "geometric-mean speedup"}] =
      scores.geomean_speedup ? fmt::format("{:.2f}x of {}", *scores.geomean_speedup, scores.timed) : none;
  if (const auto& mean = scores.sol_score)
    cells[{6, 1, "sol_score"}] = fmt::format("{:.3f} of {}", mean->value, mean->tasks);
  return cells;
}

std::string format_level(int64_t level, const std::vector<std::pair<std::string, Scores>>& columns) {
  Table table = {{level == 0 ? "all tasks" : fmt::format("level {}", level)}};
  std::map<Cells::key_type, std::vector<std::string>> rows;
  for (size_t i = 0; i < columns.size(); ++i) {
    table[0].push_back(columns[i].first);
    for (const auto& [key, cell] : cells_of(columns[i].second)) {
      rows.try_emplace(key, columns.size(), "-").first->second[i] = cell;
    }
  }
  for (auto& [key, cells] : rows) {
    cells.insert(cells.begin(), std::get<std::string>(key));
    table.push_back(std::move(cells));
  }
  std::string text = format_table(table);
  for (const auto& [status, ids] : columns[0].second.excluded) {
    text += fmt::format("{}: {}\n", kStatuses.of(status), shorten(one_line(join(ids, ", ")), 1000));
  }
  return text;
}

template <class Key>
Json shares_to_json(const std::map<Key, Share>& shares) {
  Json json;
  for (const auto& [key, share] : shares)
    json[fmt::format("{}", key)] = {{"value", share.value}, {"tasks", share.tasks}};
  return json;
}

Json scores_to_json(const Scores& scores) {
  const auto rate = [&](int64_t part) {
    return scores.answers == 0 ? Json() : Json(static_cast<double>(part) / static_cast<double>(scores.answers));
  };
  Json excluded = Json::object();
  for (const auto& [status, ids] : scores.excluded) excluded[std::string(kStatuses.of(status))] = ids;
  Json statuses = Json::object();
  for (const auto& [status, count] : scores.statuses) statuses[std::string(kStatuses.of(status))] = count;
  return {{"tasks", scores.tasks},
          {"unanswered", scores.unanswered},
          {"short_of_answers", scores.short_of_answers},
          {"excluded", excluded},
          {"answers", scores.answers},
          {"compiled", scores.compiled},
          {"correct", scores.correct},
          {"pure", json_of(scores.pure)},
          {"statuses", statuses},
          {"compile_rate", rate(scores.compiled)},
          {"correctness", rate(scores.correct)},
          {"pass_at_k", shares_to_json(scores.pass_at)},
          {"fast_p", shares_to_json(scores.fast)},
          {"fast_p_best", shares_to_json(scores.fast_best)},
          {"timed", scores.timed},
          {"geomean_speedup", json_of(scores.geomean_speedup)},
          {"sol_score", scores.sol_score ? Json(scores.sol_score->value) : Json()}};
}

}  // namespace

std::string format_scores(const std::vector<Scoring>& scorings, const std::vector<int>& ks) {
  std::vector<std::string> tables;
  for (const auto& [level, tasks] : by_level(scorings.front().tasks)) {
    std::vector<std::pair<std::string, Scores>> columns;
    for (const Scoring& scoring : scorings) {
      columns.emplace_back(scoring.title, score(by_level(scoring.tasks)[level], ks, scoring.timing));
      if (columns.size() > 1 || answered_at_size(tasks, true).empty()) continue;
      for (const bool shrunk : {false, true}) {
        const Tasks part = answered_at_size(tasks, shrunk);
        if (!part.empty()) columns.emplace_back(shrunk ? "shrunk" : "at full size", score(part, ks, scoring.timing));
      }
    }
    tables.push_back(format_level(level, columns));
  }
  return join(tables, "\n");
}

Json scores_by_level(const Scoring& scoring, const std::vector<int>& ks) {
  Json levels = Json::array();
  for (const auto& [level, tasks] : by_level(scoring.tasks)) {
    Json entry = {{"level", level}};
    entry.update(scores_to_json(score(tasks, ks, scoring.timing)));
    entry["full_size"] = scores_to_json(score(answered_at_size(tasks, false), ks, scoring.timing));
    entry["shrunk"] = scores_to_json(score(answered_at_size(tasks, true), ks, scoring.timing));
    levels.push_back(std::move(entry));
  }
  return levels;
}

}  // namespace kettlecorn
