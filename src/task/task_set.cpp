#include "task/task_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "store/parquet.hpp"
#include "task/parallel_bench.hpp"
#include "task/task_file.hpp"
#include "task/task_manifest.hpp"
#include "util/digest.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kUnnumbered = -1;

std::optional<int64_t> level_of_folder(const fs::path& folder) {
  const std::string name = folder.filename().string();
  return name.starts_with("level") ? parse_integer(name.substr(5)) : std::nullopt;
}

bool has_levels(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(fs::directory_iterator(folder, ignored),
                             [](const auto& entry) { return entry.is_directory() && level_of_folder(entry.path()); });
}

// A task's id is the same whether its file, its level's folder or the whole checkout was named.
SetTask file_task(const fs::path& root, const fs::path& file, std::string source) {
  const fs::path folder = (root / file).parent_path();
  const auto level = level_of_folder(folder);
  const bool add_level = level && !file.has_parent_path();
  const std::string stem = file.stem().string();
  const fs::path id = (add_level ? folder.filename() : file.parent_path()) / stem;
  std::string entry_point = is_multi_rank(source) ? "" : guess_entry_point(source, stem);
  return {{id.string(), std::move(source), std::move(entry_point)},
          level.value_or(0),
          problem_number(stem).value_or(kUnnumbered)};
}

SetTask lone_task(const fs::path& file) {
  Task read = read_task_file(file);
  SetTask task = file_task(file.parent_path(), file.filename(), std::move(read.source));
  task.task.modules = std::move(read.modules);
  return task;
}

// A level whose files do not each start with a number of their own is numbered from 1, in order.
void number_problems(std::vector<SetTask>& tasks) {
  std::map<int64_t, std::set<int64_t>> numbers;
  std::map<int64_t, int64_t> renumbered;
  for (const SetTask& task : tasks) {
    if (task.problem < 0 || !numbers[task.level].insert(task.problem).second) renumbered[task.level] = 0;
  }
  for (SetTask& task : tasks) {
    if (renumbered.contains(task.level)) task.problem = ++renumbered[task.level];
  }
}

std::vector<SetTask> load_folder(fs::path root) {
  if (std::vector<SetTask> tasks = load_benchmark_folder(root); !tasks.empty()) return tasks;
  if (has_levels(root / "KernelBench")) root /= "KernelBench";
  const bool levelled = has_levels(root);
  std::vector<SetTask> tasks;
  for (const fs::path& file : find_python_files(root)) {
    if (levelled && !level_of_folder(*file.begin())) continue;
    std::string source = read_python_file(root / file);
    // A numbered file of a level is meant as a task: if it is broken, it is shown as a bad one.
    const bool is_task = looks_like_task(source);
    SetTask task = file_task(root, file, std::move(source));
    if (is_task || (task.level > 0 && task.problem >= 0)) tasks.push_back(std::move(task));
  }
  return tasks;
}

SetTask row_task(const Json& row, int64_t number) {
  if (row.contains("code")) {
    const auto level = row.at("level").get<int64_t>();
    const auto name = row.at("name").get<std::string>();
    const std::string id =
        fmt::format("level{}/{}", level, name.ends_with(".py") ? fs::path(name).stem().string() : name);
    return {{id, row.at("code"), "Model"}, level, row.at("problem_id")};
  }
  const auto uuid = row.value("uuid", number);
  const auto entry_point = row.at("entry_point").get<std::string>();
  const bool has_id = row.contains("id") && row.at("id").is_string();
  const std::string id = has_id ? row.at("id").get<std::string>() : fmt::format("{}_{}", uuid, entry_point);
  return {{id, row.at("python_code"), entry_point}, 0, uuid};
}

std::vector<SetTask> load_parquet(const fs::path& file, const WorkerSettings& settings) {
  ParquetReader reader(settings, file);
  const auto has = [&](const char* column) { return reader.has(column); };
  std::vector<std::string> columns = {"python_code", "entry_point", "uuid", "id"};
  if (is_benchmark_table(reader)) return load_benchmark_table(reader, file);
  if (has("code") && has("level") && has("name") && has("problem_id")) {
    columns = {"code", "level", "name", "problem_id"};
  } else if (!has("python_code") || !has("entry_point")) {
    throw UserError(file.string() +
                    " has neither KernelBench's columns (code, level, name, problem_id) nor KernelBook's (python_code, "
                    "entry_point) nor ParallelKernelBench's (problem_id, reference_code)");
  }
  std::vector<SetTask> tasks;
  try {
    for (Json rows = reader.next(columns); !rows.empty(); rows = reader.next(columns)) {
      for (const Json& row : rows) tasks.push_back(row_task(row, std::ssize(tasks)));
    }
  } catch (const Json::exception&) {
    throw UserError(fmt::format("{}: row {} has a null, or a value of the wrong type, in one of {}", file.string(),
                                tasks.size(), join(columns, ", ")));
  }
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

std::vector<SetTask> load_task_set(const fs::path& path, const WorkerSettings& settings) {
  std::error_code error;
  const fs::path full = fs::canonical(path, error);
  if (error) throw UserError(fmt::format("cannot read {}: {}", path.string(), error.message()));
  std::vector<SetTask> tasks;
  if (fs::is_directory(full)) {
    tasks = load_folder(full);
    restore_task_ids(full, tasks);
  } else if (path.extension() == ".py") {
    tasks = {lone_task(full)};
  } else {
    tasks = load_parquet(path, settings);
  }
  if (tasks.empty()) {
    throw UserError(path.string() + " holds no task: a .py file with get_inputs(), and a module class or solution()");
  }
  number_problems(tasks);
  std::ranges::stable_sort(tasks, {}, [](const SetTask& task) { return std::pair(task.level, task.problem); });
  return tasks;
}

Selection::Selection(std::string_view levels, std::string_view problems, Split split, int eval_percent)
    : levels_(parse_ranges(levels)), problems_(parse_ranges(problems)), split_(split), eval_percent_(eval_percent) {}

int64_t Selection::most_problems() const {
  int64_t count = 0;
  for (const auto& [low, high] : problems_) count += std::min<int64_t>(high - low, INT32_MAX) + 1;
  return problems_.empty() ? INT64_MAX : count;
}

bool Selection::has(const SetTask& task) const {
  const auto within = [](const Ranges& ranges, int64_t value) {
    return ranges.empty() ||
           std::ranges::any_of(ranges, [&](auto range) { return range.first <= value && value <= range.second; });
  };
  return within(levels_, task.level) && within(problems_, task.problem) &&
         (split_ == Split::All || split_ == split_of(task.task.name, eval_percent_));
}

}  // namespace kettlecorn
