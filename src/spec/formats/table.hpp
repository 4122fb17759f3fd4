// For the formats that come as Parquet files.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "spec/task.hpp"
#include "store/parquet.hpp"

namespace kettlecorn {

// A value of the wrong type is a UserError that names the row.
struct TableRow {
  const ParquetReader& reader;
  int64_t position;
  const Json& values;

  std::string text(const char* column) const;
  int64_t number(const char* column) const;
  // The first of these columns that the row has text in.
  std::optional<std::string> any_text(std::initializer_list<const char*> columns) const;
};

// Throws a UserError if two rows get the same number or id, since an answer names its task by either.
std::vector<Task> read_rows(ParquetReader& reader, const std::vector<std::string>& columns,
                            const std::function<Task(const TableRow&)>& task_of);

}  // namespace kettlecorn
