#include "build/task_tables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "dataset/row_origin.hpp"
#include "spec/python_file.hpp"
#include "spec/split.hpp"
#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"

namespace kettlecorn {
namespace {

bool is_table(const Source& source) {
  if (source.kind != Source::Kind::Path) return false;
  const fs::path path = source.location;
  try {
    // A hub's download is a link to a file that has no extension.
    if (is_plain_file(path)) return to_lower(path.extension().string()) == ".parquet" || read_start(path, 4) == "PAR1";
    return holds_parquet(path) && find_files(path, ".py").empty();
  } catch (const UserError&) {
    return false;  // fetching it reports that later
  }
}

RowTask task_of(const Source& table, const Json& row, const RowIds& ids, int64_t position) {
  RowOrigin origin = RowOrigin::of(row, ids, position);
  RowTask task = {.name = text_at(row, "module_name"),
                  .path = text_at(row, "source_path"),
                  .licenses = std::move(origin.licences),
                  .entry_point = origin.task.entry_point(),
                  .python_code = origin.task.source(),
                  .split_id = levelled_id(row).empty() ? origin.split_id : ""};
  if (task.name.empty()) task.name = task.entry_point;
  // With its name, this is how a later command knows the class again.
  if (task.path.empty()) task.path = "row " + ids.text(position);
  for (const std::string& licence : table.licenses) {
    if (std::ranges::count(task.licenses, licence) == 0) task.licenses.push_back(licence);
  }
  return task;
}

struct Repository {
  Source source;
  RepositoryRows rows;
};

Repository repository_of(const Source& table, const Json& row) {
  const std::string name = text_at(row, "repo_name");
  return {
      {.kind = Source::Kind::Rows,
       .label = table.label,
       .stars = whole_number(row.value("stars", Json())).value_or(table.stars),
       .listed = true},
      {{name.empty() ? fs::path(table.label).stem().string() : name, text_at(row, "sha"), text_at(row, "repo_link")},
       row.value("synthetic", Json()) == true}};
}

// In the order of their first rows. Each row is added to `file`, which `out` writes, as a line.
std::vector<Repository> read_table(const Source& table, int64_t limit, const fs::path& file, std::ofstream& out,
                                   const WorkerSettings& workers) {
  ParquetReader reader(workers, table.location);
  std::vector<std::string> columns = {"python_code", "entry_point"};
  for (const std::string& column : columns) {
    if (!reader.has(column)) throw UserError(fmt::format("it has no column {}, so it is no table of tasks", column));
  }
  columns.emplace_back("stars");
  columns.insert(columns.end(), RowOrigin::kColumns.begin(), RowOrigin::kColumns.end());
  const RowIds ids(reader);
  if (ids.size() == 0) throw UserError("it has no rows");

  std::vector<Repository> repositories;
  std::map<std::string, size_t> by_origin;
  std::set<uint64_t> seen;  // a dataset of ours has a task once for each precision
  int64_t position = 0;
  for (Json rows = reader.next(columns); !rows.empty(); rows = reader.next(columns)) {
    for (const Json& row : rows) {
      std::string line;
      try {
        line = dump_json(json_of(task_of(table, row, ids, position++)));
      } catch (const Json::exception&) {
        throw UserError(fmt::format("row {} has a value of the wrong type", position - 1));
      }
      Repository fresh = repository_of(table, row);
      const auto& [name, sha, link] = fresh.rows.provenance;
      const std::string origin =
          hash_hex({name, sha, link, fmt::format("{} {}", fresh.source.stars, fresh.rows.synthetic)});
      if (!seen.insert(hash64(line, hash64(origin))).second) continue;
      const auto [place, is_new] = by_origin.emplace(origin, repositories.size());
      Repository& repository = is_new ? repositories.emplace_back(std::move(fresh)) : repositories[place->second];
      repository.source.version = hash_hex({repository.source.version, origin, line});
      repository.rows.rows.push_back({&file, out.tellp()});
      out << line << '\n';
      if (std::ssize(seen) == limit) return repositories;
    }
  }
  return repositories;
}

}  // namespace

RowTask SavedRow::read() const {
  std::ifstream in(*file);
  std::string line;
  if (!std::getline(in.seekg(offset), line)) throw InternalError("cannot read " + file->string());
  return json_as<RowTask>(Json::parse(line));
}

TaskTables::TaskTables(std::deque<Source>& sources, int64_t limit, const fs::path& scratch,
                       const WorkerSettings& workers)
    : file_(scratch / "rows.jsonl") {
  std::ofstream out(file_);
  std::deque<Source> expanded;
  for (; !sources.empty(); sources.pop_front()) {
    Source& source = sources.front();
    if (!is_table(source)) {
      expanded.push_back(std::move(source));
      continue;
    }
    try {
      for (Repository& repository : read_table(source, limit, file_, out, workers)) {
        repositories_.emplace(expanded.size(), std::move(repository.rows));
        expanded.push_back(std::move(repository.source));
      }
    } catch (const UserError& error) {
      expanded.push_back({.label = source.label, .location = error.what(), .listed = source.listed});
    }
  }
  if (!out.flush()) throw_errno("cannot write " + file_.string());
  sources = std::move(expanded);
}

bool holds_parquet(const fs::path& folder) {
  try {
    return is_folder(folder) && !find_parquet_files(folder).empty();
  } catch (const UserError&) {
    return false;
  }
}

}  // namespace kettlecorn
