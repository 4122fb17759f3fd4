#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <variant>

#include "dataset/ledger.hpp"
#include "mine/scan.hpp"
#include "run/shard_log.hpp"
#include "sources/fetch.hpp"
#include "util/status_line.hpp"

namespace kettlecorn {

// One class on its way to a row.
struct Work {
  ClassRecord record;
  std::variant<Drop, Slice, fs::path> input;  // a path is that of a ready-made task
};

// Fetches sources until one can be read, and throws a UserError if none can. Those that fail become invalid, so that
// they are not fetched twice.
void require_readable_source(std::deque<Source>& sources, const Fetcher& fetcher);

// Fetches and scans the sources in the background, a little ahead of the jobs, and hands out their classes in order. A
// source that fails is named on the status line and in the ledger, and the others go on. Other shards' sources and
// classes are passed over.
class Intake {
 public:
  Intake(std::deque<Source> sources, Division division, int64_t limit, Fetcher fetcher, Parser& parser, Ledger& ledger,
         ShardLog& log, StatusLine& status);
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;
  ~Intake();

  // Thread-safe. Waits for a class; gives nothing once all have been handed out, or after stop().
  std::optional<Work> next();
  // Whether all sources have been read, and fewer than `count` classes are left to hand out.
  bool has_fewer_than(size_t count);
  void stop();

 private:
  void run();
  void admit(size_t number, const std::function<Fetched()>& fetch);
  std::vector<Work> list_classes(size_t number, const Fetched& fetched);
  bool wait_for_room();

  const std::deque<Source> sources_;
  const Division division_;
  const int64_t limit_;
  const Fetcher fetcher_;
  Parser* parser_;
  Ledger* ledger_;
  ShardLog* log_;
  StatusLine* status_;
  const size_t heap_at_start_;
  int64_t classes_ = 0;
  int64_t taken_ = 0;  // of those, by this shard

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Work> queue_;
  bool finished_ = false;
  bool stopped_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace kettlecorn
