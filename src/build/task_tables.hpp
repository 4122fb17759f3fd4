// Parquet files of tasks as sources. The rows of each repository become a source of their own, so that they keep their
// origin, and are divided among shards, as that repository's classes would be.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "sources/source.hpp"
#include "util/fields.hpp"
#include "util/files.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

struct RowTask {
  std::string name;
  std::string path;
  std::vector<std::string> licenses;
  std::string entry_point;
  std::string python_code;
  std::string split_id;  // empty if its origin decides that
  KC_FIELDS(name, path, licenses, entry_point, python_code, split_id)
};

// A repository's rows may lie anywhere in a table, so they are copied to a file that can be read in any order.
struct SavedRow {
  const fs::path* file = nullptr;
  int64_t offset = 0;

  RowTask read() const;
};

struct RepositoryRows {
  Provenance provenance;
  bool synthetic = false;
  std::vector<SavedRow> rows;
};

class TaskTables {
 public:
  // Replaces each Parquet file in `sources`, and each folder that has such files and no Python, by sources of the kind
  // `Rows`, or by one that says what is wrong with it. Takes at most `limit` rows of a table, unless that is zero.
  TaskTables(std::deque<Source>& sources, int64_t limit, const fs::path& scratch, const WorkerSettings& workers);
  TaskTables(const TaskTables&) = delete;
  TaskTables& operator=(const TaskTables&) = delete;

  const RepositoryRows& at(size_t source) const { return repositories_.at(source); }

 private:
  fs::path file_;
  std::map<size_t, RepositoryRows> repositories_;
};

// False if it is no folder, or cannot be read.
bool holds_parquet(const fs::path& folder);

}  // namespace kettlecorn
