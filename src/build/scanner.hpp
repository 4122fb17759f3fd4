#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <variant>

#include "build/task_tables.hpp"
#include "dataset/ledger.hpp"
#include "judge/options.hpp"
#include "mine/scan.hpp"
#include "run/shard_log.hpp"
#include "sources/fetch_queue.hpp"
#include "util/status_line.hpp"

namespace kettlecorn {

// A class that was found in a source, or a ready-made task.
struct FoundClass {
  ClassRecord record;
  std::variant<Drop, Slice, fs::path, SavedRow> input;  // the last two are ready-made tasks
  Precision precision = Precision::Fp32;
  // With `--fetch-packages`: the class again, with the code of the package that has this module, if that can be had.
  std::function<std::optional<FoundClass>(const std::string& import)> with_package{};
};

class PackageFetcher;

// What is mined besides a source's own classes.
struct ScanExtras {
  bool functions = false;
  PackageFetcher* packages = nullptr;
};

// Scans the sources in the background, a little ahead of the jobs, and hands out their classes in order. A
// source that fails is named on the status line and in the ledger, and the others go on. Other shards' classes are
// skipped. A class is handed out, and numbered, once for each precision.
class Scanner {
 public:
  Scanner(FetchQueue& sources, const TaskTables& tables, Division division, int64_t limit,
          std::vector<Precision> precisions, ScanExtras extras, Parser& parser, Ledger& ledger, ShardLog& log,
          StatusLine& status);
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;
  ~Scanner();

  // Thread-safe. Waits for a class; gives nothing once all have been handed out, or after stop().
  std::optional<FoundClass> next();
  // Whether next() would give a class at once.
  bool is_ready();
  void stop();

 private:
  void run();
  void scan(const FetchQueue::Item& item);
  std::vector<FoundClass> list_classes(size_t number, const Source& source, const Fetched& fetched);
  bool wait_for_room();

  FetchQueue* sources_;
  const TaskTables* tables_;
  const Division division_;
  const std::vector<Precision> precisions_;
  const int64_t limit_;
  const ScanExtras extras_;
  Parser* parser_;
  Ledger* ledger_;
  ShardLog* log_;
  StatusLine* status_;
  const size_t heap_at_start_;
  int64_t classes_ = 0;
  int64_t taken_ = 0;  // of those, by this shard

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<FoundClass> queue_;
  bool finished_ = false;
  bool stopped_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace kettlecorn
