#include "build/scanner.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>

#include "build/packages.hpp"
#include "sources/licence.hpp"
#include "spec/python_file.hpp"
#include "spec/task_folder.hpp"
#include "synth/sampled_tasks.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

// A queued class keeps its whole parsed repository alive. Scanning ahead stops at either of these.
constexpr size_t kQueuedClasses = 1000;
constexpr size_t kHeapBytesAhead = 48 << 20;
constexpr size_t kSkippedFilesNamed = 3;

size_t heap_bytes() {
  const struct mallinfo2 heap = ::mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

std::string contents_of(const decltype(FoundClass::input)& input) {
  if (const auto* slice = std::get_if<Slice>(&input)) return fingerprint(*slice);
  if (std::holds_alternative<SavedRow>(input)) return "";  // the digest of its source covers it
  try {
    return std::holds_alternative<fs::path>(input) ? read_python_file(std::get<fs::path>(input)) : "";
  } catch (const UserError&) {
    return "";  // reading its task reports that later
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

std::vector<FoundClass> list_rows(const RepositoryRows& repository) {
  return transformed(repository.rows, [](const SavedRow& row) {
    RowTask task = row.read();
    return FoundClass{
        {.name = std::move(task.name), .path = std::move(task.path), .licenses = std::move(task.licenses)}, row};
  });
}

std::string digest_of(std::string digest, const std::vector<FoundClass>& classes) {
  for (const auto& [record, input, precision, with_package] : classes) {
    digest = hash_hex({digest, record.name, record.path, std::to_string(record.line), contents_of(input)});
  }
  return digest;
}

}  // namespace

Scanner::Scanner(FetchQueue& sources, const TaskTables& tables, Division division, int64_t limit,
                 std::vector<Precision> precisions, ScanExtras extras, Parser& parser, Ledger& ledger, ShardLog& log,
                 StatusLine& status)
    : sources_(&sources),
      tables_(&tables),
      division_(std::move(division)),
      precisions_(std::move(precisions)),
      limit_(limit > 0 ? limit * std::ssize(precisions_) : INT64_MAX),
      extras_(extras),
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

Scanner::~Scanner() {
  stop();
  thread_.join();
}

void Scanner::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

std::optional<FoundClass> Scanner::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !queue_.empty() || finished_ || stopped_; });
  if (failure_) std::rethrow_exception(failure_);
  if (stopped_ || queue_.empty()) return std::nullopt;
  FoundClass work = std::move(queue_.front());
  queue_.pop_front();
  changed_.notify_all();
  return work;
}

bool Scanner::is_ready() {
  const std::scoped_lock lock(mutex_);
  return !queue_.empty();
}

bool Scanner::wait_for_room() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] {
    return stopped_ || queue_.empty() ||
           (queue_.size() < kQueuedClasses && heap_bytes() < heap_at_start_ + kHeapBytesAhead);
  });
  return !stopped_;
}

void Scanner::run() {
  const int64_t total = sources_->size();
  for (int64_t done = 1; done <= total && classes_ < limit_ && wait_for_room(); ++done) {
    scan(sources_->pop());
    const bool is_last = done == total || classes_ == limit_;
    status_->expect(is_last ? taken_ : std::min(taken_ * total / done, limit_), is_last);
  }
}

void Scanner::scan(const FetchQueue::Item& item) {
  const size_t number = item.number;
  const Source& source = *item.source;
  SourceRecord record = {.number = static_cast<int64_t>(number),
                         .label = source.label,
                         .stars = source.stars,
                         .synthetic = source.kind == Source::Kind::Tasks};
  std::vector<FoundClass> classes;
  try {
    const Fetched& fetched = item.fetched.get();
    const RepositoryRows* rows = source.kind == Source::Kind::Rows ? &tables_->at(number) : nullptr;
    const Provenance& provenance = rows != nullptr ? rows->provenance : fetched.provenance;
    record.repo_name = provenance.repo_name;
    record.sha = provenance.sha;
    record.repo_link = provenance.repo_link;
    record.synthetic |= rows != nullptr && rows->synthetic;
    classes = rows != nullptr ? list_rows(*rows) : list_classes(number, source, fetched);
  } catch (const std::exception& error) {
    record.error = sources_->describe_failure(source, error);
    status_->note(fmt::format("{}: {}", source.label, record.error));
  }
  ledger_->add(record);
  const int64_t copies = std::ssize(precisions_);
  const int64_t count = std::min(std::ssize(classes) * copies, limit_ - classes_);
  if (record.error.empty()) log_->add({record.number, classes_, count, digest_of(record.sha, classes)});

  const std::scoped_lock lock(mutex_);
  for (int64_t index = 0; index < count; ++index, ++classes_) {
    if (!division_.takes(number, index / copies)) continue;
    FoundClass& work = queue_.emplace_back(classes[index / copies]);
    work.precision = precisions_[index % copies];
    work.record.number = classes_;
    work.record.source = record.number;
    ++taken_;
  }
  changed_.notify_all();
}

std::vector<FoundClass> Scanner::list_classes(size_t number, const Source& source, const Fetched& fetched) {
  const fs::path folder = fs::is_directory(fetched.path) ? fetched.path : fetched.path.parent_path();
  const auto in_root = [&](const fs::path& file) { return (folder / file).lexically_relative(fetched.root); };
  LicenceFinder finder(fetched.root);
  const auto licences = [&](const std::vector<std::string>& files, bool is_sampled = false) {
    std::set<std::string> ids(source.licenses.begin(), source.licenses.end());
    if (is_sampled) ids.insert(SampledTasks::kLicence);
    for (const std::string& file : files) ids.merge(finder.of(in_root(file)));
    return std::vector<std::string>(ids.begin(), ids.end());
  };

  std::vector<FoundClass> classes;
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
    Scan result = scan_sources(fetched.path, *parser_, {.functions = extras_.functions});
    for (const SkippedFile& file : result.skipped) skipped.push_back(fmt::format("{}: {}", file.path, file.message));
    for (ModuleClass& found : result.classes) {
      ClassRecord record = {.name = found.name, .path = in_root(found.path), .line = found.line};
      if (auto* slice = std::get_if<Slice>(&found.slice)) {
        record.licenses = licences(slice->files());
        classes.push_back({std::move(record), std::move(*slice)});
      } else {
        classes.push_back({std::move(record), std::get<Drop>(found.slice)});
      }
    }
    if (extras_.packages != nullptr) offer_packages(classes, fetched, *extras_.packages, *parser_);
  }

  for (size_t i = 0; i < skipped.size(); ++i) {
    ledger_->add_skipped_file(static_cast<int64_t>(number), skipped[i]);
    if (i < kSkippedFilesNamed) status_->note(fmt::format("{}: skipped {}", source.label, skipped[i]));
  }
  if (skipped.size() > kSkippedFilesNamed) {
    const auto more = static_cast<int64_t>(skipped.size() - kSkippedFilesNamed);
    status_->note(fmt::format("{}: skipped {}", source.label, format_count(more, "more file")));
  }
  if (classes.empty()) {
    const bool has_table = source.kind == Source::Kind::Path && holds_parquet(fetched.path);
    status_->note(fmt::format("{}: no nn.Module class found{}", source.label,
                              has_table ? "; to take the rows of a Parquet file there, name the file" : ""));
  }
  return classes;
}

}  // namespace kettlecorn
