#include "dataset/pair_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "spec/task_set.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/parallel.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kRowsInScan = 256;
constexpr auto kTruths = names_of<bool>("false", "true");

std::vector<int64_t> choose_rows(const RowChoice& choice, const RowIds& ids) {
  const Selection numbers("", ids.are_text() ? "" : choice.uuids, Split::All);
  std::set<std::string_view> texts;
  if (ids.are_text() && !choice.uuids.empty()) {
    for (const std::string_view uuid : split(choice.uuids, ',')) texts.insert(trim(uuid));
  }
  std::vector<int64_t> chosen;
  for (int64_t row = 0; row < ids.size() && (choice.limit == 0 || std::ssize(chosen) < choice.limit); ++row) {
    if (texts.empty() ? numbers.has_number(0, ids.number(row)) : texts.contains(ids.text(row))) chosen.push_back(row);
  }
  if (chosen.empty() && !choice.uuids.empty()) throw UserError(choice.dataset.string() + " has no row with that uuid");
  return chosen;
}

ParquetReader& with_pairs(ParquetReader& reader) {
  for (const char* column : {"python_code", "triton_code"}) {
    if (!reader.has(column)) throw UserError(fmt::format("{} has no column {}", reader.path().string(), column));
  }
  return reader;
}

}  // namespace

PairRows::PairRows(const RowChoice& choice, const WorkerSettings& workers, std::vector<std::string> further)
    : shard_(choice.shard.value_or(Shard())),
      mode_given_(choice.mode_given),
      columns_(std::move(further)),
      reader_(workers, choice.dataset),
      ids_(with_pairs(reader_)),
      chosen_(choose_rows(choice, ids_)) {
  columns_.insert(columns_.end(), {"entry_point", "python_code", "triton_code", "precision"});
}

std::vector<int64_t> PairRows::positions() const {
  std::vector<int64_t> own;
  for (int64_t job = shard_.id; job < std::ssize(chosen_); job += shard_.count) own.push_back(chosen_[job]);
  return own;
}

void PairRows::scan(const std::vector<std::string>& columns, int64_t count,
                    const std::function<void(int64_t, const Json&)>& visit) {
  for (int64_t position = 0; position < count;) {
    const Json batch = reader_.next(columns, kRowsInScan);
    if (batch.empty()) break;
    for (const Json& row : batch) visit(position++, row);
  }
  reader_.rewind();
}

// What the chosen rows of all shards have in that column.
template <class Names, class Value>
Value PairRows::shared_setting(const char* column, const Names& names, Value usual, bool may_differ) {
  if (!reader_.has(column) || chosen_.empty()) return usual;
  Value first = usual;
  scan({column}, chosen_.back() + 1, [&](int64_t position, const Json& row) {
    const Json cell = row.value(column, Json());
    const Value value = names.find(cell.is_boolean() ? cell.dump() : text_at(row, column)).value_or(usual);
    if (position == chosen_.front()) first = value;
    if (value == first || may_differ || !std::ranges::binary_search(chosen_, position)) return;
    throw UserError(fmt::format(
        "{}: row {} has the {} {}, and row {} has {}: take each kind apart, from a file of its own or with --uuid",
        reader_.path().string(), one_line(ids_.text(chosen_.front())), column, names.of(first),
        one_line(ids_.text(position)), names.of(value)));
  });
  return first;
}

RunOptions PairRows::with_own_settings(RunOptions run) {
  JudgeOptions& judge = run.judge;
  if (!judge.precision_given) judge.precision = shared_setting("precision", kPrecisions, judge.precision, true);
  if (!judge.backward) judge.backward = shared_setting("backward", kTruths, false);
  if (!mode_given_) judge.mode = shared_setting("mode", kModes, judge.mode);
  return run;
}

void PairRows::for_each(int threads, const std::function<void(const PairRow&)>& visit) {
  parallel_for(threads, threads, [&](size_t) {
    try {
      while (const std::optional<PairRow> row = next()) visit(*row);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      ended_ = true;
      ready_.clear();
      throw;
    }
  });
}

std::optional<PairRow> PairRows::next() {
  const std::scoped_lock lock(mutex_);
  while (ready_.empty() && !ended_ && jobs_ < std::ssize(chosen_)) read_batch();
  if (ready_.empty()) return std::nullopt;
  PairRow row = std::move(ready_.front());
  ready_.pop_front();
  return row;
}

void PairRows::read_batch() {
  const Json batch = reader_.next(columns_);
  ended_ = batch.empty();
  for (const Json& row : batch) {
    const int64_t position = position_++;
    if (jobs_ == std::ssize(chosen_) || chosen_[jobs_] != position) continue;
    digest_ = hash_hex({digest_, ids_.text(position), dump_json(row)});
    if (jobs_ % shard_.count == shard_.id) ready_.push_back({jobs_, position, row});
    ++jobs_;
  }
}

}  // namespace kettlecorn
