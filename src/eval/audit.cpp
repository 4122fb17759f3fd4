#include "eval/audit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <set>

#include "eval/audit_output.hpp"
#include "eval/earlier_verdicts.hpp"
#include "run/shard_log.hpp"
#include "spec/task_set.hpp"
#include "store/row_ids.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/ordered_output.hpp"
#include "util/parallel.hpp"
#include "util/status_line.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kRowsInScan = 256;

struct Row {
  int64_t job = 0;  // among the chosen rows, whichever shard takes them
  Task task;
  Candidate candidate;
  std::optional<Precision> precision;
};

// The positions of the rows that the options ask for.
std::vector<int64_t> choose_rows(const AuditOptions& options, const RowIds& ids) {
  const Selection numbers("", ids.are_text() ? "" : options.uuids, Split::All);
  std::set<std::string_view> texts;
  if (ids.are_text() && !options.uuids.empty()) {
    for (const std::string_view uuid : split(options.uuids, ',')) texts.insert(trim(uuid));
  }
  std::vector<int64_t> chosen;
  for (int64_t row = 0; row < ids.size() && (options.limit == 0 || std::ssize(chosen) < options.limit); ++row) {
    if (texts.empty() ? numbers.has_number(0, ids.number(row)) : texts.contains(ids.text(row))) chosen.push_back(row);
  }
  if (chosen.empty() && !options.uuids.empty())
    throw UserError(options.dataset.string() + " has no row with that uuid");
  return chosen;
}

ParquetReader& with_pairs(ParquetReader& reader) {
  for (const char* column : {"python_code", "triton_code"}) {
    if (!reader.has(column)) throw UserError(fmt::format("{} has no column {}", reader.path().string(), column));
  }
  return reader;
}

// Hands out the chosen rows, reading the file a batch at a time. Thread-safe.
class Rows {
 public:
  Rows(const AuditOptions& options, Shard shard)
      : shard_(shard),
        reader_(options.run.workers, options.dataset),
        ids_(with_pairs(reader_)),
        chosen_(choose_rows(options, ids_)) {}

  int64_t count() const { return (std::ssize(chosen_) - shard_.id + shard_.count - 1) / shard_.count; }

  // Every row of the dataset; only those that this shard takes have a sample. Call this and shared_setting() before
  // next(), since they move the reader.
  std::vector<NamedTask> names() {
    std::vector<NamedTask> names;
    scan({"entry_point", "python_code"}, ids_.size(), [&](int64_t position, const Json& row) {
      names.push_back({.id = name_of(position, row),
                       .problem = ids_.number(position),
                       .code_digest = hash_hex({text_at(row, "python_code")})});
    });
    for (int64_t job = shard_.id; job < std::ssize(chosen_); job += shard_.count) names.at(chosen_[job]).samples = {0};
    return names;
  }

  // What the chosen rows of all shards have in that column. Throws a UserError if they differ.
  template <class Names, class Value>
  Value shared_setting(const char* column, const Names& names, Value usual, bool may_differ = false) {
    if (!reader_.has(column) || chosen_.empty()) return usual;
    Value first = usual;
    scan({column}, chosen_.back() + 1, [&](int64_t position, const Json& row) {
      const Json cell = row.value(column, Json());
      const Value value = names.find(cell.is_boolean() ? cell.dump() : text_at(row, column)).value_or(usual);
      if (position == chosen_.front()) first = value;
      if (value == first || may_differ || !std::ranges::binary_search(chosen_, position)) return;
      throw UserError(fmt::format(
          "{}: row {} has the {} {}, and row {} has {}: audit each kind apart, from a file of its own or with --uuid",
          reader_.path().string(), one_line(ids_.text(chosen_.front())), column, names.of(first),
          one_line(ids_.text(position)), names.of(value)));
    });
    return first;
  }

  // Of the chosen rows of all shards, once next() has come to the end.
  const std::string& digest() const { return digest_; }

  std::optional<Row> next() {
    const std::scoped_lock lock(mutex_);
    while (ready_.empty() && !ended_ && jobs_ < std::ssize(chosen_)) read_batch();
    if (ready_.empty()) return std::nullopt;
    Row row = std::move(ready_.front());
    ready_.pop_front();
    return row;
  }

  void stop() {
    const std::scoped_lock lock(mutex_);
    ended_ = true;
    ready_.clear();
  }

 private:
  // Visits at least the first `count` rows.
  void scan(const std::vector<std::string>& columns, int64_t count,
            const std::function<void(int64_t, const Json&)>& visit) {
    for (int64_t position = 0; position < count;) {
      const Json batch = reader_.next(columns, kRowsInScan);
      if (batch.empty()) break;
      for (const Json& row : batch) visit(position++, row);
    }
    reader_.rewind();
  }

  std::string name_of(int64_t position, const Json& row) const {
    return audit_row_id(ids_.text(position), ids_.are_text(), text_at(row, "entry_point"));
  }

  void read_batch() {
    const Json batch = reader_.next({"entry_point", "python_code", "triton_code", "precision"});
    ended_ = batch.empty();
    for (const Json& row : batch) {
      const int64_t position = position_++;
      if (jobs_ == std::ssize(chosen_) || chosen_[jobs_] != position) continue;
      const std::string name = name_of(position, row);
      Task task = {{name, 0, ids_.number(position)}, text_at(row, "python_code"), text_at(row, "entry_point")};
      Candidate candidate = {name, text_at(row, "triton_code")};
      digest_ = hash_hex({digest_, name, task.source(), candidate.source()});
      if (jobs_ % shard_.count == shard_.id)
        ready_.push_back({jobs_, std::move(task), std::move(candidate), kPrecisions.find(text_at(row, "precision"))});
      ++jobs_;
    }
  }

  Shard shard_;
  ParquetReader reader_;
  RowIds ids_;
  std::vector<int64_t> chosen_;
  std::mutex mutex_;
  std::deque<Row> ready_;
  int64_t position_ = 0;
  int64_t jobs_ = 0;
  std::string digest_;
  bool ended_ = false;
};

constexpr auto kTruths = names_of<bool>("false", "true");

// A pair is made for one precision and one mode, with or without a backward pass, which its row names.
RunOptions for_rows(const AuditOptions& options, Rows& rows) {
  RunOptions run = options.run;
  JudgeOptions& judge = run.judge;
  if (!judge.precision_given) judge.precision = rows.shared_setting("precision", kPrecisions, judge.precision, true);
  if (!judge.backward) judge.backward = rows.shared_setting("backward", kTruths, false);
  if (!options.mode_given) judge.mode = rows.shared_setting("mode", kModes, judge.mode);
  return run;
}

}  // namespace

int64_t audit_dataset(const AuditOptions& options) {
  const Shard shard = options.shard.value_or(Shard());
  Rows rows(options, shard);
  Run run(for_rows(options, rows));
  const bool timing = run.judge().options().timing;
  // Listing the rows reads the whole dataset, so it is done only where there is an earlier audit to compare them with.
  const bool follows = !options.prune && read_last_finished(run.store(), RunKind::Audit);
  const std::vector<NamedTask> names = follows ? rows.names() : std::vector<NamedTask>();
  const Unnamed unnamed = options.prune ? Unnamed::Prune : options.shard ? Unnamed::Refuse : Unnamed::Keep;
  check_shard_folder(run.store(), RunKind::Audit, options.shard);
  const std::vector<LoggedTask> kept =
      choose_kept_verdicts(run.store(), RunKind::Audit, run.describe(), timing, names, unnamed);
  ShardLog part(run.store(), RunKind::Audit, options.shard);
  VerdictLog log(run.store(), RunKind::Audit, run.describe(), timing);
  AuditPrinter printer(options.json);
  {
    StatusLine status("rows", "correct");
    status.expect(rows.count());
    OrderedOutput output([&](const std::string& line) { status.print(line); });
    parallel_for(options.run.threads, options.run.threads, [&](size_t) {
      try {
        while (const auto row = rows.next()) {
          const auto [verdict, reused] =
              run.judge().judge(row->task, row->candidate,
                                {.precision = options.run.judge.precision_given ? std::nullopt : row->precision});
          if (!options.run.folder.empty()) {
            log.add_task(row->job, row->task, 1);
            log.add_verdict(row->job, row->job, 0, row->candidate.source(), verdict);
          }
          const Task& task = row->task;
          output.add(row->job / shard.count, printer.add(task.name, task.source(), row->candidate.source(), verdict));
          status.advance(verdict.status == Status::Correct, reused);
        }
      } catch (...) {
        rows.stop();
        throw;
      }
    });
  }
  log.finish(kept);
  write_audit_file(run.store(), !kept.empty());
  part.finish(rows.digest(), options.run.judge, run.describe());
  return printer.finish();
}

}  // namespace kettlecorn
