// Parquet files are read and written by pyarrow in a worker, a batch of rows at a time.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "util/json_fwd.hpp"
#include "worker/pool.hpp"

namespace kettlecorn {

// In the metadata of the datasets that we write.
inline constexpr const char* kDatasetFormatKey = "kettlecorn_format";
inline constexpr int64_t kDatasetFormat = 1;

struct Column {
  const char* name;
  const char* type;  // "string", "int64", "double", "bool" or "strings"
  KC_FIELDS(name, type)
};

struct ParquetRow;

// Writes files that have the same columns.
class ParquetWriter {
 public:
  ParquetWriter(const WorkerSettings& settings, const fs::path& folder, const std::vector<std::string>& files,
                const std::vector<Column>& columns, const std::map<std::string, std::string>& metadata);
  ~ParquetWriter();

  // Adds a row, which is an object with a value for each column, to some of the files.
  void add(Json row, const std::vector<std::string>& files);
  void finish();

 private:
  void flush();

  Pool pool_;
  Worker worker_;
  std::vector<ParquetRow> batch_;
  size_t batch_bytes_ = 0;
};

// The parts of a table that is saved as a folder, in order. A run folder, and its datasets/, stand for dataset.parquet.
std::vector<fs::path> find_parquet_files(const fs::path& folder);

// Reads a file, or a folder of parts. An index of pandas, and the `key=value` in a part's path, count as columns.
class ParquetReader {
 public:
  // Throws a UserError if the file is not Parquet, or is a dataset of a later release.
  ParquetReader(const WorkerSettings& settings, fs::path file);

  const fs::path& path() const { return file_; }
  bool has(const std::string& column) const;
  int64_t rows() const { return rows_; }
  // Whether `build` or `merge` wrote it.
  bool is_ours() const { return ours_; }

  // Up to `count` further rows, as an array of objects with those of `columns` that the file has. Empty at the end.
  // The arguments must stay the same until rewind().
  Json next(const std::vector<std::string>& columns, int64_t count = 32);
  void rewind();

 private:
  fs::path file_;
  std::vector<fs::path> parts_;
  Pool pool_;
  Worker worker_;
  std::vector<std::string> columns_;
  int64_t rows_ = 0;
  bool ours_ = false;
};

}  // namespace kettlecorn
