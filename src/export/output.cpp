#include "export/output.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "spec/task_manifest.hpp"
#include "util/error.hpp"
#include "util/fd.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"

namespace kettlecorn::exporting {
namespace {

constexpr const char* kReceipt = ".kettlecorn-export";

// Changes if a file is added, removed or edited.
std::string receipt_for(const fs::path& folder) {
  uint64_t sum = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const fs::path name = entry.path().lexically_relative(folder);
    if (entry.is_directory() || name == kReceipt || name.parent_path().filename() == "__pycache__") continue;
    sum += hash64(entry.is_regular_file() ? read_file(entry.path()) : "", hash64(name.string()));
  }
  return fmt::format("1 {:016x}\n", sum);
}

// With a field that export does not write, it is someone's own work.
bool is_record(std::string_view line) {
  static const std::set<std::string> fields = {
      "messages",   "prompt",  "completion", "instruction", "input", "output",      "system", "task_id", "level",
      "problem_id", "speedup", "repo_name",  "repo_link",   "sha",   "source_path", "model",  "licenses"};
  if (line.ends_with(',')) line.remove_suffix(1);
  const Json record = parse_json(line).value_or(Json());
  if (!record.is_object() || !record.contains("task_id") || !record.contains("problem_id")) return false;
  for (const auto& item : record.items()) {
    if (!fields.contains(item.key())) return false;
  }
  return record.contains("messages") || record.contains("prompt") || record.contains("instruction");
}

// Nothing if the file is not an export.
std::optional<int64_t> count_records(const fs::path& file) {
  std::ifstream in(file, std::ios::binary);
  if (fs::is_empty(file)) return 0;
  if (in.peek() != '{' && in.peek() != '[') return std::nullopt;
  int64_t count = 0;
  for (std::string line; std::getline(in, line);) {
    if (line.empty() || line == "[" || line == "]") continue;
    if (!is_record(line)) return std::nullopt;
    ++count;
  }
  return count;
}

bool holds_records(const fs::path& path) {
  if (!fs::is_directory(path)) return fs::exists(path) && count_records(path) != 0;
  return std::ranges::any_of(fs::recursive_directory_iterator(path),
                             [](const fs::directory_entry& entry) { return entry.path().extension() == ".py"; });
}

void check_replaceable(const fs::path& path, Format format, bool overwrite) {
  if (!fs::exists(path)) return;
  if (format != Format::Tasks) {
    if (!fs::is_regular_file(path)) throw UserError(path.string() + " is not a plain file: -o names the file to write");
    if (!overwrite && !count_records(path))
      throw UserError(path.string() + " is not as an export left it: name another file, or give --overwrite");
  } else if (!fs::is_directory(path)) {
    throw UserError(path.string() + " is a file, and tasks are written to a folder");
  } else if (!fs::is_empty(path) && (!fs::exists(path / kReceipt) || read_file(path / kReceipt) != receipt_for(path))) {
    throw UserError(path.string() + " holds files that are not as an export left them: name a new or empty folder");
  }
}

fs::path prepare(const fs::path& given, Format format, bool overwrite) {
  std::error_code error;
  fs::path path = fs::weakly_canonical(fs::absolute(given), error);
  if (!path.has_filename()) path = path.parent_path();
  if (!error) fs::create_directories(path.parent_path(), error);
  if (!error && ::access(path.parent_path().c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw UserError(fmt::format("cannot write {}: {}", given.string(), error.message()));
  check_replaceable(path, format, overwrite);
  return path;
}

}  // namespace

Output::Output(const fs::path& path, Format format, bool overwrite)
    : path_(prepare(path, format, overwrite)),
      format_(format),
      overwrite_(overwrite),
      aside_(path_.parent_path(), ".kettlecorn-export-") {
  if (format == Format::Tasks) fs::create_directory(draft());
  file_.open(format == Format::Tasks ? draft() / kTaskManifest : draft(), std::ios::binary);
  if (format == Format::Alpaca) file_ << "[\n";
}

void Output::add(const Record& record) {
  if (format_ == Format::Tasks) {
    const fs::path file = draft() / record.name;
    if (fs::exists(file)) throw UserError("two tasks would both be written to " + record.name.string());
    fs::create_directories(file.parent_path());
    if (!(std::ofstream(file, std::ios::binary) << record.text << std::flush) || !(file_ << record.listing << '\n'))
      throw_errno("cannot write " + path_.string());
  } else {
    const bool is_list = format_ == Format::Alpaca;
    if (!(file_ << (is_list && count_ > 0 ? ",\n" : "") << record.text << (is_list ? "" : "\n")))
      throw_errno("cannot write " + path_.string());
  }
  ++count_;
}

void Output::finish() {
  if (count_ == 0 && !overwrite_ && holds_records(path_))
    throw UserError(
        fmt::format("nothing is left for {}, so it stays as it is; --overwrite empties it", path_.string()));
  if (format_ == Format::Alpaca) file_ << "\n]\n";
  if (!file_.flush()) throw_errno("cannot write " + path_.string());
  if (format_ == Format::Tasks) {
    write_file(draft() / kReceipt, receipt_for(draft()));
  } else if (::fsync(Fd(::open(draft().c_str(), O_RDONLY | O_CLOEXEC)).get()) != 0) {
    throw_errno("cannot write " + path_.string());
  }
  check_replaceable(path_, format_, overwrite_);
}

void Output::publish() {
  if (format_ == Format::Tasks && fs::exists(path_)) fs::rename(path_, aside_.path() / "replaced");
  fs::rename(draft(), path_);
}

}  // namespace kettlecorn::exporting
