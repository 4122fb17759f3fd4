// KernelBook's Parquet files, and the datasets that `build` writes in their columns.
#include <fmt/core.h>

#include "spec/formats/format.hpp"
#include "spec/formats/table.hpp"
#include "spec/split.hpp"
#include "store/row_ids.hpp"

namespace kettlecorn {
namespace {

std::optional<std::vector<Task>> read_table(ParquetReader& reader) {
  if (!reader.has("python_code") || !reader.has("entry_point")) return std::nullopt;
  const RowIds ids(reader);
  const std::vector<std::string> columns = {"python_code", "entry_point", "id",
                                            "synthetic",   "repo_name",   "source_path"};
  return read_rows(reader, columns, [&](const TableRow& row) {
    const std::string entry_point = row.text("entry_point");
    const std::string id = row.any_text({"id"}).value_or(fmt::format("{}_{}", ids.text(row.position), entry_point));
    const Task task({id, 0, ids.number(row.position)}, row.text("python_code"), entry_point);
    const std::string file = levelled_id(row.values);
    return file.empty() ? task : keeping_split_id(task, file);
  });
}

}  // namespace

const TaskFormat kKernelBook = {.name = "KernelBook", .read_table = read_table, .columns = "python_code, entry_point"};

}  // namespace kettlecorn
