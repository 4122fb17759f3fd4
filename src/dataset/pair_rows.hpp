// Hands out the chosen rows of a dataset of pairs, reading the file a batch at a time.
#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "run/division.hpp"
#include "run/run.hpp"
#include "store/row_ids.hpp"
#include "util/json.hpp"

namespace kettlecorn {

struct RowChoice {
  fs::path dataset;
  std::string uuids;        // such as "1,4-10"; empty for all
  int64_t limit = 0;        // zero for all
  bool mode_given = false;  // otherwise the rows name it, as they do `backward` and each its precision
  std::optional<Shard> shard;
};

struct PairRow {
  int64_t job = 0;  // among the chosen rows, whichever shard takes them
  int64_t position = 0;
  Json values;
};

class PairRows {
 public:
  // Rows have their code, their entry point, their precision and the `further` columns. Throws a UserError if the file
  // holds no pairs.
  PairRows(const RowChoice& choice, const WorkerSettings& workers, std::vector<std::string> further = {});

  const RowIds& ids() const { return ids_; }
  // This shard's rows.
  int64_t count() const { return (std::ssize(chosen_) - shard_.id + shard_.count - 1) / shard_.count; }
  std::vector<int64_t> positions() const;

  // These two move the reader, so they come before for_each().
  // Visits at least the first `count` rows of the dataset.
  void scan(const std::vector<std::string>& columns, int64_t count,
            const std::function<void(int64_t, const Json&)>& visit);
  // With the mode and the `backward` that the rows were made for, and the first one's precision, unless `run` has its
  // own. Throws a UserError if the rows differ.
  RunOptions with_own_settings(RunOptions run);

  // Calls `visit` from several threads.
  void for_each(int threads, const std::function<void(const PairRow&)>& visit);
  // Of the chosen rows of all shards, once for_each() has ended.
  const std::string& digest() const { return digest_; }

 private:
  template <class Names, class Value>
  Value shared_setting(const char* column, const Names& names, Value usual, bool may_differ = false);
  std::optional<PairRow> next();
  void read_batch();

  Shard shard_;
  bool mode_given_;
  std::vector<std::string> columns_;
  ParquetReader reader_;
  RowIds ids_;
  std::vector<int64_t> chosen_;  // positions
  std::mutex mutex_;
  std::deque<PairRow> ready_;
  int64_t position_ = 0;
  int64_t jobs_ = 0;
  std::string digest_;
  bool ended_ = false;
};

}  // namespace kettlecorn
