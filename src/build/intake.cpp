#include "build/intake.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "sources/licence.hpp"
#include "spec/task_file.hpp"
#include "spec/task_folder.hpp"
#include "synth/sampled_tasks.hpp"
#include "util/disk.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/parallel.hpp"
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

std::string contents_of(const decltype(Work::input)& input) {
  if (const auto* slice = std::get_if<Slice>(&input)) return fingerprint(*slice);
  try {
    return std::holds_alternative<fs::path>(input) ? read_python_file(std::get<fs::path>(input)) : "";
  } catch (const UserError&) {
    return "";  // it is dropped in its turn
  }
}

// Empty if it can be read.
std::string why_unreadable(const fs::path& folder, const fs::path& file) {
  if (*fs::canonical(folder / file).lexically_relative(folder).begin() == "..") {
    return "it is a link that leads out of the folder";
  }
  try {
    read_python_file(folder / file);
  } catch (const UserError& error) {
    return replace_all(error.what(), (folder / file).string(), "it");
  }
  return "";
}

std::string digest_of(std::string digest, const std::vector<Work>& classes) {
  for (const auto& [record, input] : classes) {
    digest = hash_hex({digest, record.name, record.path, std::to_string(record.line), contents_of(input)});
  }
  return digest;
}

// A full disk is no fault of the source's.
std::string describe_failure(const Source& source, const std::exception& error, const Fetcher& fetcher) {
  if (source.kind != Source::Kind::Invalid) fetcher.require_room();
  if (is_disk_full(error.what())) throw InternalError(error.what());
  return one_line(error.what());
}

}  // namespace

void require_readable_source(std::deque<Source>& sources, const Fetcher& fetcher) {
  std::atomic<bool> found = false;
  for (size_t first = 0; first < sources.size() && !found; first += kParallelFetches) {
    parallel_for(std::min(kParallelFetches, sources.size() - first), kParallelFetches, [&](size_t index) {
      Source& source = sources[first + index];
      try {
        fetcher.fetch(source);
        found = true;
      } catch (const std::exception& error) {
        source.location = describe_failure(source, error, fetcher);
        source.kind = Source::Kind::Invalid;
      }
    });
  }
  if (found) return;
  for (const Source& source : sources)
    fmt::print(stderr, "kettlecorn: {}: {}\n", one_line(source.label), source.location);
  throw UserError("no source could be read");
}

Intake::Intake(std::deque<Source> sources, Division division, int64_t limit, Fetcher fetcher, Parser& parser,
               Ledger& ledger, ShardLog& log, StatusLine& status)
    : sources_(std::move(sources)),
      division_(std::move(division)),
      limit_(limit),
      fetcher_(std::move(fetcher)),
      parser_(&parser),
      ledger_(&ledger),
      log_(&log),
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

bool Intake::has_fewer_than(size_t count) {
  const std::scoped_lock lock(mutex_);
  return finished_ && queue_.size() < count;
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
  std::vector<size_t> opened;
  for (size_t number = 0; number < sources_.size(); ++number) {
    if (division_.opens(number)) opened.push_back(number);
  }
  std::deque<std::future<Fetched>> fetches;
  for (size_t done = 0; done < opened.size() && classes_ < limit_ && wait_for_room(); ++done) {
    for (size_t ahead = done + fetches.size(); ahead < std::min(opened.size(), done + kParallelFetches); ++ahead) {
      const Source* source = &sources_[opened[ahead]];
      fetches.push_back(std::async(std::launch::async, [this, source] { return fetcher_.fetch(*source); }));
    }
    admit(opened[done], [&] { return fetches.front().get(); });
    fetches.pop_front();
    const bool is_last = done + 1 == opened.size() || classes_ == limit_;
    const int64_t estimate = taken_ * std::ssize(opened) / static_cast<int64_t>(done + 1);
    status_->expect(is_last ? taken_ : std::min(estimate, limit_), is_last);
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
  } catch (const std::exception& error) {
    record.error = describe_failure(source, error, fetcher_);
    status_->note(fmt::format("{}: {}", source.label, record.error));
  }
  ledger_->add(record);
  const int64_t count = std::min(std::ssize(classes), limit_ - classes_);
  if (record.error.empty()) log_->add({record.number, classes_, count, digest_of(record.sha, classes)});

  const std::scoped_lock lock(mutex_);
  for (int64_t index = 0; index < count; ++index, ++classes_) {
    if (!division_.takes(number, index)) continue;
    Work& work = queue_.emplace_back(std::move(classes[index]));
    work.record.number = classes_;
    work.record.source = record.number;
    ++taken_;
  }
  changed_.notify_all();
}

std::vector<Work> Intake::list_classes(size_t number, const Fetched& fetched) {
  const Source& source = sources_[number];
  const fs::path folder = fs::is_directory(fetched.path) ? fetched.path : fetched.path.parent_path();
  const auto in_root = [&](const fs::path& file) { return (folder / file).lexically_relative(fetched.root); };
  LicenceFinder finder(fetched.root);
  const auto licences = [&](const std::vector<std::string>& files, bool is_sampled = false) {
    std::set<std::string> ids(source.licenses.begin(), source.licenses.end());
    if (is_sampled) ids.insert(SampledTasks::kLicence);
    for (const std::string& file : files) ids.merge(finder.of(in_root(file)));
    return std::vector<std::string>(ids.begin(), ids.end());
  };

  std::vector<Work> classes;
  std::vector<std::string> skipped = fetched.left_out;
  if (source.kind == Source::Kind::Tasks) {
    SampledTasks sampled;
    const TaskFiles found = list_task_files(folder);
    skipped = found.skipped;
    for (const fs::path& file : found.files) {
      if (const std::string why = why_unreadable(folder, file); !why.empty()) {
        skipped.push_back(fmt::format("{}: {}", file.string(), why));
        continue;
      }
      classes.push_back(
          {{.name = file.stem(), .path = in_root(file), .licenses = licences({file}, sampled.contains(folder / file))},
           folder / file});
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
