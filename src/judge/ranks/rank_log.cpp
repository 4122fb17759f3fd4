#include "judge/ranks/rank_log.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/memory_file.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr off_t kMostBytes = 64 << 20;  // in one call
constexpr double kStackSeconds = 1;

Fd make_log(const char* name) {
  Fd log = make_memory_file(name);
  if (::fcntl(log.get(), F_SETFL, O_APPEND) != 0) throw_errno("cannot make shared memory");
  return log;
}

std::string read_from(const Fd& log, off_t start) {
  struct stat info {};
  if (::fstat(log.get(), &info) != 0) return "";
  std::string text(std::max<off_t>(0, std::min(info.st_size, kMostBytes) - start), '\0');
  text.resize(std::max<ssize_t>(0, ::pread(log.get(), text.data(), text.size(), start)));
  return text;
}

// Python writes `File "/folder/candidate.py", line 12 in solution`, innermost first.
int innermost_line(std::string_view stack) {
  for (const std::string_view frame : split_lines(stack)) {
    for (const std::string_view lead : {"/candidate.py\", line ", "/task.py\", line "}) {
      const size_t at = frame.find(lead);
      if (at == std::string_view::npos || contains(frame, "/kettlecorn/worker/")) continue;
      const std::string_view rest = frame.substr(at + lead.size());
      return static_cast<int>(parse_integer(rest.substr(0, rest.find(' '))).value_or(0));
    }
  }
  return 0;
}

}  // namespace

// One with nothing set only shows that the rank is making progress.
struct RankLog::Entry {
  std::optional<CollectiveCall> call;
  std::optional<int64_t> waits;  // for the call with this number; -1 when it stops waiting
  std::optional<Hardware> needs;
  std::optional<std::pair<std::string, int>> signal;  // a function of symmetric memory, and the line that calls it
  std::optional<bool> compiling;
  int64_t symmetric_bytes = 0;  // that it has just allocated
  KC_FIELDS(call, waits, needs, signal, compiling, symmetric_bytes)
};

RankLog::RankLog(int rank, pid_t pid) : rank_(rank), pid_(pid), entries_(make_log("log")), stack_(make_log("stack")) {}

void RankLog::begin_call() {
  if (::ftruncate(entries_.get(), 0) != 0) throw_errno("cannot empty shared memory");
  read_ = allocated_ = 0;
  compiling = false;
  last_signal_.clear();
}

bool RankLog::read(CollectiveMatcher& matcher) {
  std::string text = read_from(entries_, read_);
  text.resize(text.rfind('\n') + 1);
  read_ += static_cast<off_t>(text.size());
  for (const std::string_view line : split_lines(text)) {
    try {
      if (const auto entry = parse_json(line)) take(json_as<Entry>(*entry), matcher);
    } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): a forged entry is ignored
    }
  }
  return !text.empty();
}

void RankLog::take(const Entry& entry, CollectiveMatcher& matcher) {
  if (entry.call) matcher.post(rank_, *entry.call);
  if (entry.waits) matcher.wait(rank_, *entry.waits);
  if (entry.needs) needs.insert(*entry.needs);
  if (entry.signal)
    last_signal_ = CollectiveCall{.name = shorten(entry.signal->first, 40), .line = entry.signal->second}.describe();
  compiling = entry.compiling.value_or(compiling);
  allocated_ += std::clamp<int64_t>(entry.symmetric_bytes, 0, int64_t{1} << 38);
  symmetric_bytes = std::max(symmetric_bytes, allocated_);
}

double RankLog::busy_seconds() const {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid_)), status);
  // After the name: the state, ten more fields, then the user's and the system's ticks.
  const std::vector<std::string_view> fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
  if (fields.size() < 14) return 0;
  const int64_t ticks = parse_integer(fields[12]).value_or(0) + parse_integer(fields[13]).value_or(0);
  return static_cast<double>(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

std::string RankLog::location() const {
  ::tgkill(pid_, pid_, SIGUSR1);
  std::string stack;
  for (const Stopwatch watch; watch.seconds() < kStackSeconds && !contains(stack, " in serve");) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    stack = read_from(stack_, 0);
  }
  const int line = innermost_line(stack);
  std::string place = line > 0 ? fmt::format("at line {}", line) : "running";
  if (line == 0 && contains(stack, " in synchronize")) place = "waiting for its kernels to end";
  return last_signal_.empty() ? place : place + ", after " + last_signal_;
}

}  // namespace kettlecorn
