#include "spec/task_set.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "spec/formats/format.hpp"
#include "spec/python_file.hpp"
#include "spec/split.hpp"
#include "spec/task_folder.hpp"
#include "spec/task_manifest.hpp"
#include "store/parquet.hpp"
#include "util/digest.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kSkippedFilesNamed = 20;

void name_skipped(const std::vector<std::string>& skipped, const fs::path& folder) {
  for (size_t i = 0; i < std::min(skipped.size(), kSkippedFilesNamed); ++i) {
    fmt::print(stderr, "kettlecorn: {}: skipped {}\n", folder.string(), one_line(skipped[i]));
  }
  if (skipped.size() <= kSkippedFilesNamed) return;
  const auto more = static_cast<int64_t>(skipped.size() - kSkippedFilesNamed);
  fmt::print(stderr, "kettlecorn: {}: skipped {}\n", folder.string(), format_count(more, "more file"));
}

std::vector<Task> load_task_folder(const fs::path& folder, std::vector<std::string>& skipped) {
  std::vector<Task> tasks;
  for (const TaskFormat* format : kTaskFormats) {
    if (tasks.empty() && format->read_folder != nullptr) tasks = format->read_folder(folder, skipped);
  }
  restore_task_ids(folder, tasks);
  return tasks;
}

std::vector<Task> load_task_table(const fs::path& path, const WorkerSettings& settings) {
  ParquetReader reader(settings, path);
  std::vector<std::string> known;
  for (const TaskFormat* format : kTaskFormats) {
    if (format->read_table == nullptr) continue;
    if (auto tasks = format->read_table(reader)) return std::move(*tasks);
    known.push_back(fmt::format("{}'s columns ({})", format->name, format->columns));
  }
  throw UserError(fmt::format("{} has neither {}", path.string(), join(known, " nor ")));
}

std::vector<Task> load_lone_task(const fs::path& file) {
  std::vector<Task> tasks = {read_task_file(file)};
  if (file.extension() == ".json") return tasks;
  TaskOrigin& origin = tasks.front();
  origin = origin_of_file(file.parent_path(), file.filename());
  if (origin.problem < 0) origin.problem = 1;
  restore_task_ids(file.parent_path(), tasks);
  return tasks;
}

std::vector<std::pair<int64_t, int64_t>> parse_ranges(std::string_view text) {
  std::vector<std::pair<int64_t, int64_t>> ranges;
  if (text.empty()) return ranges;
  for (const std::string_view part : split(text, ',')) {
    const std::vector<std::string_view> ends = split(part, '-');
    const auto low = parse_integer(trim(ends.front()));
    const auto high = parse_integer(trim(ends.back()));
    if (ends.size() > 2 || !low || !high || *low > *high) {
      throw UserError(fmt::format("'{}' is not a list of numbers and ranges, such as 1,4-10", text));
    }
    ranges.emplace_back(*low, *high);
  }
  return ranges;
}

}  // namespace

Split split_of(std::string_view id, int eval_percent) {
  int remainder = 0;
  for (const char digit : sha1_of(id))
    remainder = (remainder * 16 + (digit <= '9' ? digit - '0' : digit - 'a' + 10)) % 100;
  return remainder < eval_percent ? Split::Eval : Split::Train;
}

std::vector<Task> load_task_set(const fs::path& path, const WorkerSettings& settings) {
  std::error_code error;
  const fs::path full = fs::canonical(path, error);
  if (error) throw UserError(fmt::format("cannot read {}: {}", path.string(), error.message()));
  std::vector<Task> tasks;
  if (fs::is_directory(full)) {
    std::vector<std::string> skipped;
    tasks = load_task_folder(full, skipped);
    if (tasks.empty() && !find_parquet_files(full).empty()) {
      tasks = load_task_table(path, settings);
    } else {
      name_skipped(skipped, path);
    }
  } else if (to_lower(path.extension().string()) == ".py" || path.extension() == ".json") {
    tasks = load_lone_task(full);
  } else {
    tasks = load_task_table(path, settings);
  }
  if (tasks.empty()) {
    throw UserError(
        path.string() +
        " holds no task: a .py file with get_inputs() and a module class or a function, or a definition.json");
  }
  std::ranges::stable_sort(tasks, {}, [](const Task& task) { return std::pair(task.level, task.problem); });
  return tasks;
}

Task read_task_file(const fs::path& file, const std::string& entry_point) {
  const std::string source = read_python_file(file);
  std::optional<Task> task;
  for (const TaskFormat* format : kTaskFormats) {
    if (!task && format->read_file != nullptr) task = format->read_file(file, source);
  }
  const bool is_fixed = task.value().is_multi_rank() || task->definition() != nullptr;
  return entry_point.empty() || is_fixed ? *task : Task(*task, task->source(), entry_point);
}

Selection::Selection(std::string_view levels, std::string_view problems, Split split, int eval_percent)
    : levels_(parse_ranges(levels)), problems_(parse_ranges(problems)), split_(split), eval_percent_(eval_percent) {}

bool Selection::has_number(int64_t level, int64_t problem) const {
  const auto within = [](const Ranges& ranges, int64_t value) {
    return ranges.empty() ||
           std::ranges::any_of(ranges, [&](auto range) { return range.first <= value && value <= range.second; });
  };
  return within(levels_, level) && within(problems_, problem);
}

bool Selection::has(const Task& task) const {
  return has_number(task.level, task.problem) &&
         (split_ == Split::All || split_ == split_of(split_id(task), eval_percent_));
}

}  // namespace kettlecorn
