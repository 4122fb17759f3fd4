#include "spec/formats/table.hpp"

#include <fmt/core.h>

#include <map>

#include "store/row_ids.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

UserError wrong_type(const TableRow& row, const char* column, const char* wanted) {
  return UserError(fmt::format("{}: the {} of row {} is {}, not {}", row.reader.path().string(), column, row.position,
                               shorten(dump_json(row.values.at(column)), 60), wanted));
}

void require_distinct(const std::vector<Task>& tasks, const fs::path& path) {
  std::map<std::pair<int64_t, int64_t>, size_t> by_number;
  std::map<std::string_view, size_t> by_id;
  for (size_t row = 0; row < tasks.size(); ++row) {
    const Task& task = tasks[row];
    const auto refuse = [&](size_t first, const std::string& what) {
      throw UserError(fmt::format("{}: rows {} and {} both have the {}: give each row its own", path.string(), first,
                                  row, shorten(one_line(what), 200)));
    };
    const size_t numbered = by_number.emplace(std::pair(task.level, task.problem), row).first->second;
    if (numbered != row) refuse(numbered, fmt::format("problem_id {}", task.problem));
    const size_t named = by_id.emplace(task.name, row).first->second;
    if (tasks[named].source() != task.source()) refuse(named, "id " + task.name);
  }
}

}  // namespace

std::string TableRow::text(const char* column) const {
  if (!values.at(column).is_string()) throw wrong_type(*this, column, "text");
  return values.at(column);
}

int64_t TableRow::number(const char* column) const {
  const int64_t number = whole_number(values.at(column), column).value_or(-1);
  if (number < 0) throw wrong_type(*this, column, "a whole number");
  return number;
}

std::optional<std::string> TableRow::any_text(std::initializer_list<const char*> columns) const {
  for (const char* column : columns) {
    if (values.contains(column) && values.at(column).is_string()) return text(column);
  }
  return std::nullopt;
}

std::vector<Task> read_rows(ParquetReader& reader, const std::vector<std::string>& columns,
                            const std::function<Task(const TableRow&)>& task_of) {
  std::vector<Task> tasks;
  for (Json rows = reader.next(columns); !rows.empty(); rows = reader.next(columns)) {
    for (const Json& values : rows) tasks.push_back(task_of({reader, std::ssize(tasks), values}));
  }
  require_distinct(tasks, reader.path());
  return tasks;
}

}  // namespace kettlecorn
