#include "discover/journal.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn::discover {

Journal::Journal(fs::path path) : path_(std::move(path)) {
  std::error_code ignored;  // open() reports it
  fs::create_directories(path_.parent_path(), ignored);
  file_ = Fd(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file_) {
    const std::string cause = std::generic_category().message(errno);
    throw UserError(fmt::format("cannot write {}: {}", path_.string(), cause));
  }
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw UserError(fmt::format("{} is in use by another search", path_.string()));
  }
  const std::string text = read_file(path_);
  worth_keeping_ = !text.empty();
  for (const std::string_view line : split_lines(text)) {
    try {
      const Json entry = parse_json(line).value_or(Json());
      earlier_[entry.at("request")] = page_from_json(entry.at("page"));
    } catch (const Json::exception&) {
      continue;  // a write was cut short, and that page is asked for again
    }
  }
}

Journal::~Journal() {
  if (!worth_keeping_) ::unlink(path_.c_str());
}

std::optional<Page> Journal::take(const std::string& request) {
  auto entry = earlier_.extract(request);
  if (entry.empty()) return std::nullopt;
  return std::move(entry.mapped());
}

void Journal::add(const std::string& request, const Page& page) {
  // The line end comes first, to close a line that was cut short.
  const std::string line = "\n" + dump_json({{"request", request}, {"page", page_to_json(page)}});
  if (!write_all(file_.get(), line)) throw_errno("cannot write " + path_.string());
  worth_keeping_ = true;
}

}  // namespace kettlecorn::discover
