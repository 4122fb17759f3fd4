#include "pipeline/intake.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <future>

#include "mine/sources/licence.hpp"
#include "task/task_file.hpp"
#include "util/disk.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kParallelFetches = 4;
// A queued class keeps its whole parsed repository alive. Scanning ahead stops at either of these.
constexpr size_t kQueuedClasses = 1000;
constexpr size_t kHeapBytesAhead = 48 << 20;
constexpr size_t kSkippedFilesNamed = 3;

size_t heap_bytes() {
  const struct mallinfo2 heap = ::mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

}  // namespace

Intake::Intake(std::deque<Source> sources, int64_t limit, Fetcher fetcher, Parser& parser, Ledger& ledger,
               StatusLine& status)
    : sources_(std::move(sources)),
      limit_(limit),
      fetcher_(std::move(fetcher)),
      parser_(&parser),
      ledger_(&ledger),
      status_(&status),
      heap_at_start_(heap_bytes()),
      thread_([this] {
        std::exception_ptr failure;
        try {
          run();
        } catch (...) {
          failure = std::current_exception();
        }
        const std::scoped_lock lock(mutex_);
        failure_ = failure;
        finished_ = true;
        changed_.notify_all();
      }) {}

Intake::~Intake() {
  stop();
  thread_.join();
}

void Intake::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

std::optional<Work> Intake::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !queue_.empty() || finished_ || stopped_; });
  if (failure_) std::rethrow_exception(failure_);
  if (stopped_ || queue_.empty()) return std::nullopt;
  Work work = std::move(queue_.front());
  queue_.pop_front();
  changed_.notify_all();
  return work;
}

bool Intake::wait_for_room() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] {
    return stopped_ || queue_.empty() ||
           (queue_.size() < kQueuedClasses && heap_bytes() < heap_at_start_ + kHeapBytesAhead);
  });
  return !stopped_;
}

void Intake::run() {
  std::deque<std::future<Fetched>> fetches;
  for (size_t number = 0; number < sources_.size() && classes_ < limit_ && wait_for_room(); ++number) {
    for (size_t ahead = number + fetches.size(); ahead < std::min(sources_.size(), number + kParallelFetches);
         ++ahead) {
      fetches.push_back(std::async(std::launch::async, [this, ahead] { return fetcher_.fetch(sources_[ahead]); }));
    }
    admit(number, [&] { return fetches.front().get(); });
    fetches.pop_front();
    const auto estimate = classes_ * static_cast<int64_t>(sources_.size()) / static_cast<int64_t>(number + 1);
    status_->expect(std::min(estimate, limit_), number + 1 == sources_.size() || classes_ == limit_);
  }
}

void Intake::admit(size_t number, const std::function<Fetched()>& fetch) {
  const Source& source = sources_[number];
  SourceRecord record = {.number = static_cast<int64_t>(number),
                         .label = source.label,
                         .stars = source.stars,
                         .synthetic = source.kind == Source::Kind::Tasks};
  std::vector<Work> classes;
  try {
    const Fetched fetched = fetch();
    record.repo_name = fetched.provenance.repo_name;
    record.sha = fetched.provenance.sha;
    record.repo_link = fetched.provenance.repo_link;
    classes = list_classes(number, fetched);
    ++sources_read_;
  } catch (const std::exception& error) {
    if (is_disk_full(error.what())) throw InternalError(error.what());
    record.error = one_line(error.what());
    status_->note(fmt::format("{}: {}", source.label, record.error));
  }
  ledger_->add(record);

  const std::scoped_lock lock(mutex_);
  for (Work& work : classes) {
    if (classes_ == limit_) break;
    work.record.number = classes_++;
    work.record.source = record.number;
    queue_.push_back(std::move(work));
  }
  changed_.notify_all();
}

std::vector<Work> Intake::list_classes(size_t number, const Fetched& fetched) {
  const Source& source = sources_[number];
  const fs::path folder = fs::is_directory(fetched.path) ? fetched.path : fetched.path.parent_path();
  const auto in_root = [&](const fs::path& file) { return (folder / file).lexically_relative(fetched.root); };
  LicenceFinder finder(fetched.root);
  const auto licences = [&](const std::vector<std::string>& files) {
    std::set<std::string> ids(source.licenses.begin(), source.licenses.end());
    for (const std::string& file : files) ids.merge(finder.of(in_root(file)));
    return std::vector<std::string>(ids.begin(), ids.end());
  };

  std::vector<Work> classes;
  std::vector<std::string> skipped = fetched.left_out;
  if (source.kind == Source::Kind::Tasks) {
    for (const fs::path& file : find_python_files(folder)) {
      if (file.filename() == "__init__.py") continue;
      classes.push_back({{.name = file.stem(), .path = in_root(file), .licenses = licences({file})}, folder / file});
    }
  } else {
    Scan scan = scan_sources(fetched.path, *parser_);
    for (const SkippedFile& file : scan.skipped) skipped.push_back(fmt::format("{}: {}", file.path, file.message));
    for (ModuleClass& found : scan.classes) {
      ClassRecord record = {.name = found.name, .path = in_root(found.path), .line = found.line};
      if (auto* slice = std::get_if<Slice>(&found.slice)) {
        record.licenses = licences(slice->files());
        classes.push_back({std::move(record), std::move(*slice)});
      } else {
        classes.push_back({std::move(record), std::get<Drop>(found.slice)});
      }
    }
  }

  for (size_t i = 0; i < skipped.size(); ++i) {
    ledger_->add_skipped_file(static_cast<int64_t>(number), skipped[i]);
    if (i < kSkippedFilesNamed) status_->note(fmt::format("{}: skipped {}", source.label, skipped[i]));
  }
  if (skipped.size() > kSkippedFilesNamed) {
    const auto more = static_cast<int64_t>(skipped.size() - kSkippedFilesNamed);
    status_->note(fmt::format("{}: skipped {}", source.label, format_count(more, "more file")));
  }
  if (classes.empty()) status_->note(fmt::format("{}: no nn.Module class found", source.label));
  return classes;
}

}  // namespace kettlecorn
