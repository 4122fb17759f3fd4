#include "spec/task_table.hpp"

#include <fmt/core.h>

#include <map>

#include "spec/parallel_bench.hpp"
#include "spec/split.hpp"
#include "store/row_ids.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

// One row of a table, whose faults are told with its position.
struct Row {
  const ParquetReader& reader;
  int64_t position;
  const Json& values;

  UserError fault(const char* column, const char* wanted) const {
    return UserError(fmt::format("{}: the {} of row {} is {}, not {}", reader.path().string(), column, position,
                                 shorten(dump_json(values.at(column)), 60), wanted));
  }
  std::string text(const char* column) const {
    if (!values.at(column).is_string()) throw fault(column, "text");
    return values.at(column);
  }
  int64_t number(const char* column) const {
    const int64_t number = whole_number(values.at(column), column).value_or(-1);
    if (number < 0) throw fault(column, "a whole number");
    return number;
  }
};

std::vector<SetTask> read_rows(ParquetReader& reader, const std::vector<std::string>& columns,
                               const std::function<SetTask(const Row&)>& task_of) {
  std::vector<SetTask> tasks;
  for (Json rows = reader.next(columns); !rows.empty(); rows = reader.next(columns)) {
    for (const Json& values : rows) tasks.push_back(task_of({reader, std::ssize(tasks), values}));
  }
  return tasks;
}

std::vector<SetTask> read_kernelbench(ParquetReader& reader) {
  return read_rows(reader, {"code", "level", "name", "problem_id"}, [](const Row& row) -> SetTask {
    const int64_t level = row.number("level");
    const std::string name = row.text("name");
    const std::string id =
        fmt::format("level{}/{}", level, name.ends_with(".py") ? fs::path(name).stem().string() : name);
    return {{id, row.text("code"), "Model"}, level, row.number("problem_id")};
  });
}

std::vector<SetTask> read_kernelbook(ParquetReader& reader) {
  const RowIds ids(reader);
  const std::vector<std::string> columns = {"python_code", "entry_point", "id",
                                            "synthetic",   "repo_name",   "source_path"};
  return read_rows(reader, columns, [&](const Row& row) -> SetTask {
    const std::string entry_point = row.text("entry_point");
    const bool has_id = row.values.contains("id") && row.values.at("id").is_string();
    const std::string id = has_id ? row.text("id") : fmt::format("{}_{}", ids.text(row.position), entry_point);
    const std::string source = row.text("python_code");
    const std::string file = levelled_id(row.values);
    return {{id, file.empty() ? source : keeping_split_id({id, source}, 0, file), entry_point},
            0,
            ids.number(row.position)};
  });
}

// An answer names its task by either.
void require_distinct(const std::vector<SetTask>& tasks, const fs::path& path) {
  std::map<std::pair<int64_t, int64_t>, size_t> by_number;
  std::map<std::string_view, size_t> by_id;
  for (size_t row = 0; row < tasks.size(); ++row) {
    const SetTask& task = tasks[row];
    const auto refuse = [&](size_t first, const std::string& what) {
      throw UserError(fmt::format("{}: rows {} and {} both have the {}: give each row its own", path.string(), first,
                                  row, shorten(one_line(what), 200)));
    };
    const size_t numbered = by_number.emplace(std::pair(task.level, task.problem), row).first->second;
    if (numbered != row) refuse(numbered, fmt::format("problem_id {}", task.problem));
    const size_t named = by_id.emplace(task.task.name, row).first->second;
    if (tasks[named].task.source != task.task.source) refuse(named, "id " + task.task.name);
  }
}

}  // namespace

std::vector<SetTask> load_task_table(const fs::path& path, const WorkerSettings& settings) {
  ParquetReader reader(settings, path);
  const auto has = [&](const char* column) { return reader.has(column); };
  std::vector<SetTask> tasks;
  if (is_benchmark_table(reader)) {
    tasks = load_benchmark_table(reader, path);
  } else if (has("code") && has("level") && has("name") && has("problem_id")) {
    tasks = read_kernelbench(reader);
  } else if (has("python_code") && has("entry_point")) {
    tasks = read_kernelbook(reader);
  } else {
    throw UserError(path.string() +
                    " has neither KernelBench's columns (code, level, name, problem_id) nor KernelBook's (python_code, "
                    "entry_point) nor ParallelKernelBench's (problem_id, reference_code)");
  }
  require_distinct(tasks, path);
  return tasks;
}

}  // namespace kettlecorn
