#include "export/output.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "spec/task_manifest.hpp"
#include "util/error.hpp"
#include "util/fd.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"

namespace kettlecorn::exporting {
namespace {

constexpr const char* kChecksumFile = ".kettlecorn-export";

// Changes if a file is added, removed or edited.
std::string checksum_of(const fs::path& folder) {
  uint64_t sum = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const fs::path name = entry.path().lexically_relative(folder);
    if (entry.is_directory() || name == kChecksumFile || name.parent_path().filename() == "__pycache__") continue;
    sum += hash64(entry.is_regular_file() ? read_file(entry.path()) : "", hash64(name.string()));
  }
  return fmt::format("1 {:016x}\n", sum);
}

// Nothing if the file is not an export.
std::optional<int64_t> count_records(const fs::path& file) {
  std::ifstream in(file, std::ios::binary);
  if (fs::is_empty(file)) return 0;
  if (in.peek() != '{' && in.peek() != '[') return std::nullopt;
  int64_t count = 0;
  for (std::string line; std::getline(in, line);) {
    if (line.empty() || line == "[" || line == "]") continue;
    if (line.ends_with(',')) line.pop_back();
    if (!is_json_record(parse_json(line).value_or(Json()))) return std::nullopt;
    ++count;
  }
  return count;
}

bool holds_records(const fs::path& path) {
  if (!fs::is_directory(path)) return fs::exists(path) && count_records(path) != 0;
  return std::ranges::any_of(fs::recursive_directory_iterator(path),
                             [](const fs::directory_entry& entry) { return entry.path().extension() == ".py"; });
}

void check_replaceable(const fs::path& path, Container container, bool overwrite) {
  if (!fs::exists(path)) return;
  if (container != Container::TaskFolder) {
    if (!fs::is_regular_file(path)) throw UserError(path.string() + " is not a plain file: -o names the file to write");
    if (!overwrite && !count_records(path))
      throw UserError(path.string() + " is not as an export left it: name another file, or give --overwrite");
  } else if (!fs::is_directory(path)) {
    throw UserError(path.string() + " is a file, and tasks are written to a folder");
  } else if (!fs::is_empty(path) &&
             (!fs::exists(path / kChecksumFile) || read_file(path / kChecksumFile) != checksum_of(path))) {
    throw UserError(path.string() + " holds files that are not as an export left them: name a new or empty folder");
  }
}

fs::path prepare(const fs::path& given, Container container, bool overwrite) {
  std::error_code error;
  fs::path path = fs::weakly_canonical(fs::absolute(given), error);
  if (!path.has_filename()) path = path.parent_path();
  if (!error) fs::create_directories(path.parent_path(), error);
  if (!error && ::access(path.parent_path().c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw UserError(fmt::format("cannot write {}: {}", given.string(), error.message()));
  check_replaceable(path, container, overwrite);
  return path;
}

}  // namespace

Output::Output(const fs::path& path, Container container, bool overwrite)
    : path_(prepare(path, container, overwrite)),
      container_(container),
      overwrite_(overwrite),
      aside_(path_.parent_path(), ".kettlecorn-export-") {
  if (container == Container::TaskFolder) fs::create_directory(draft());
  file_.open(container == Container::TaskFolder ? draft() / kTaskManifest : draft(), std::ios::binary);
  if (container == Container::JsonArray) file_ << "[\n";
}

void Output::add(const Record& record) {
  if (container_ == Container::TaskFolder) {
    const fs::path file = draft() / record.name;
    if (fs::exists(file)) throw UserError("two tasks would both be written to " + record.name.string());
    fs::create_directories(file.parent_path());
    if (!(std::ofstream(file, std::ios::binary) << record.text << std::flush) || !(file_ << record.listing << '\n'))
      throw_errno("cannot write " + path_.string());
  } else {
    const bool is_list = container_ == Container::JsonArray;
    if (!(file_ << (is_list && count_ > 0 ? ",\n" : "") << record.text << (is_list ? "" : "\n")))
      throw_errno("cannot write " + path_.string());
  }
  ++count_;
}

void Output::finish() {
  if (count_ == 0 && !overwrite_ && holds_records(path_))
    throw UserError(
        fmt::format("nothing is left for {}, so it stays as it is; --overwrite empties it", path_.string()));
  if (container_ == Container::JsonArray) file_ << "\n]\n";
  if (!file_.flush()) throw_errno("cannot write " + path_.string());
  if (container_ == Container::TaskFolder) {
    write_file(draft() / kChecksumFile, checksum_of(draft()));
  } else if (::fsync(Fd(::open(draft().c_str(), O_RDONLY | O_CLOEXEC)).get()) != 0) {
    throw_errno("cannot write " + path_.string());
  }
  check_replaceable(path_, container_, overwrite_);
}

void Output::publish() {
  if (container_ == Container::TaskFolder && fs::exists(path_)) fs::rename(path_, aside_.path() / "replaced");
  fs::rename(draft(), path_);
}

}  // namespace kettlecorn::exporting
