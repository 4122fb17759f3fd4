#include "worker/worker.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <cstring>
#include <ctime>

#include "util/accident.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"
#include "util/typed_json.hpp"
#include "worker/admission.hpp"
#include "worker/parent.hpp"
#include "worker/process_group.hpp"

namespace kettlecorn {
namespace {

constexpr int kTickMilliseconds = 100;
constexpr double kStartSeconds = 60;
constexpr int kMaxProcesses = 128;
constexpr uint64_t kMaxPrintedBytes = 64 << 20;
constexpr size_t kKeptOutputBytes = 8 << 10;
constexpr uint64_t kMaxScratchBytes = uint64_t{4} << 30;
constexpr int kMaxScratchFiles = 100'000;

// Says which limit a worker's own folder is past, if any.
std::optional<std::string> scratch_limit_exceeded(const fs::path& scratch) {
  uint64_t bytes = 0;
  int files = 0;
  std::error_code error;  // it may change as we look
  fs::recursive_directory_iterator entry(scratch, fs::directory_options::skip_permission_denied, error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    struct stat status {};
    if (::lstat(entry->path().c_str(), &status) == 0) bytes += status.st_size;
    if (bytes > kMaxScratchBytes) return fmt::format("it wrote more than the limit of {} GiB", kMaxScratchBytes >> 30);
    if (++files > kMaxScratchFiles) return fmt::format("it wrote more than the limit of {} files", kMaxScratchFiles);
  }
  return std::nullopt;
}

struct PythonError {
  std::string type;
  std::string message;
  std::vector<Frame> frames;
  ErrorCauses causes;
  GpuError gpu_error = GpuError::None;
  KC_FIELDS(type, message, frames, causes, gpu_error)
};

Failure exception_from(const Json& json) {
  const auto error = json_as<PythonError>(json);
  return {Failure::Kind::Exception,   error.type,     error.message, error.frames,
          error.causes.is_accident(), error.gpu_error};
}

std::optional<Failure> read_value(const Json& value, const std::function<void(const Json&)>& read) {
  try {
    read(value);
    return std::nullopt;
  } catch (const Json::exception& error) {
    return Failure{.kind = Failure::Kind::BadReply, .message = fmt::format("its reply is malformed: {}", error.what())};
  }
}

std::string describe_exit(int status) {
  if (status >= 0) return fmt::format("the process exited early, with status {}", status);
  const char* name = ::sigdescr_np(-status);
  return fmt::format("the process was killed by signal {} ({})", -status, name != nullptr ? name : "unknown");
}

double processor_seconds(pid_t pid) {
  clockid_t clock = 0;
  timespec time{};
  if (::clock_getcpuclockid(pid, &clock) != 0 || ::clock_gettime(clock, &time) != 0) return 0;
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

std::vector<int> numbers_of(const std::vector<Fd>& descriptors) { return transformed(descriptors, &Fd::get); }

}  // namespace

std::string Failure::describe() const {
  if (type.empty()) return message;
  return message.empty() ? type : type + ": " + message;
}

void CallStatus::throw_failure() const {
  std::string message = "a worker failed: " + (failure ? failure->describe() : "it was not called");
  if (failure && !failure->frames.empty()) {
    message += fmt::format(" ({}:{})", failure->frames.back().file, failure->frames.back().line);
  }
  throw InternalError(message);
}

Worker::Worker(std::shared_ptr<Parent> parent, Json setup, uint64_t memory_bytes)
    : parent_(std::move(parent)),
      scratch_(setup["sandbox"].value("group", parent_->folder().string()), "w"),
      channel_(their_end_),
      memory_bytes_(memory_bytes) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  log_ = Fd(ends[0]);
  const Fd their_log(ends[1]);
  ::fcntl(log_.get(), F_SETFL, O_NONBLOCK);

  setup["scratch"] = scratch().string();
  setup["sandbox"]["writable"].push_back(scratch().string());
  pid_ = parent_->fork(setup, their_end_.get(), their_log.get());
  their_end_.close();

  if (const auto greeting = receive(kStartSeconds)) {
    const Json sandbox = parse_json(greeting->text).value();
    if (sandbox.contains("layers")) {
      layers_ = sandbox["layers"];
      watch_worker(pid_);
      return;
    }
    end(Failure::Kind::Protocol, sandbox.at("error"));
  }
  throw InternalError("cannot start a worker: " + ended_.value().describe());
}

Worker::~Worker() {
  if (parent_) end(Failure::Kind::Crash, "");
}

void Worker::end(Failure::Kind kind, std::string message) {
  if (ended_) return;
  evicted_ = unwatch_worker(pid_);
  end_group(pid_);
  read_output();
  bool accident = false;
  try {
    const int status = parent_->reap(pid_);
    accident = kind == Failure::Kind::Crash && is_outside_signal(-status);
    if (kind == Failure::Kind::Crash) message = describe_exit(status);
  } catch (const std::exception& error) {
    message = error.what();
    if (kind == Failure::Kind::Crash) kind = Failure::Kind::Exception;  // it died with its parent
  }
  ended_ = evicted_ ? Failure{.message = std::string(kEvicted)}
                    : Failure{.kind = kind, .message = std::move(message), .accident = accident};
}

void Worker::suspend() {
  if (!ended_) ::kill(-pid_, SIGSTOP);
}

void Worker::read_output() {
  std::array<char, 1 << 16> chunk;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled by the call
  const ssize_t count = log_ ? ::read(log_.get(), chunk.data(), chunk.size()) : -1;
  if (count == 0) log_.close();
  if (count <= 0) return;
  printed_bytes_ += count;
  output_.append(chunk.data(), count);
  if (output_.size() > kKeptOutputBytes) output_.erase(0, output_.size() - kKeptOutputBytes);
}

void Worker::check_limits() {
  const GroupUsage usage = measure_group(pid_);
  // Ranks can also write to the folder that holds all of theirs.
  const fs::path written = scratch().parent_path() == parent_->folder() ? scratch() : scratch().parent_path();
  if (usage.processes > kMaxProcesses) {
    end(Failure::Kind::Memory, fmt::format("it started more than {} processes", kMaxProcesses));
  } else if (usage.resident_bytes > memory_bytes_) {
    end(Failure::Kind::Memory, fmt::format("it used more than the limit of {} MiB of memory", memory_bytes_ >> 20));
  } else if (printed_bytes_ > kMaxPrintedBytes) {
    end(Failure::Kind::Output, fmt::format("it printed more than the limit of {} MiB", kMaxPrintedBytes >> 20));
  } else if (const auto message = scratch_limit_exceeded(written)) {
    end(Failure::Kind::Memory, *message);
  }
}

std::optional<Message> Worker::receive(double timeout_seconds, const std::function<bool()>& give_up) {
  const Stopwatch watch;
  Stopwatch since_check;
  while (!ended_) {
    if (auto message = channel_.take()) {
      read_output();  // all that it printed first
      return message;
    }
    std::array<pollfd, 2> polled{{{channel_.fd(), channel_.events(), 0}, {log_.get(), POLLIN, 0}}};
    const bool quiet = ::poll(polled.data(), polled.size(), kTickMilliseconds) == 0;
    if (polled[1].revents != 0) read_output();
    // A descendant may keep the channel open after the worker itself has died.
    if (!channel_.pump() || (quiet && !is_alive(pid_))) {
      if (!parent_->alive()) throw InternalError("the Python process that starts workers was killed");
      end(Failure::Kind::Crash, "");
      if (ended_.value().kind == Failure::Kind::Exception) throw InternalError(ended_.value().message);
    } else if (channel_.overflowed()) {
      end(Failure::Kind::Protocol, "it sent a message beyond the size limit of 64 MiB");
    } else if (watch.seconds() > timeout_seconds || (give_up && give_up())) {
      end(Failure::Kind::Timeout, "it did not finish in time");
    } else if (since_check.seconds() * 1000 >= kTickMilliseconds) {
      check_limits();
      since_check = {};
    }
  }
  return std::nullopt;
}

CallStatus Worker::send_request(std::string_view method, const Json& arguments, double timeout_seconds,
                                const CallExtras& extras, const ReadValue& read) {
  static const bool logs_calls = std::getenv("KETTLECORN_LOG_CALLS") != nullptr;
  static const Stopwatch since_start;
  const double start = since_start.seconds();
  const double busy_before = logs_calls ? processor_seconds(pid_) : 0;
  CallStatus reply = exchange(method, arguments, timeout_seconds, extras, read);
  if (logs_calls) {
    const Frame where = reply.failure && !reply.failure->frames.empty() ? reply.failure->frames.back() : Frame();
    const double busy = ended_ ? 0 : processor_seconds(pid_) - busy_before;
    fmt::print(
        stderr, "{:9.3f} {:8.1f} ms {:8.1f} ms busy  worker {}  {}{}\n", start, 1000 * (since_start.seconds() - start),
        1000 * busy, pid_, method,
        reply.failure ? fmt::format("  {} ({}:{})", one_line(reply.failure->describe()), where.file, where.line) : "");
  }
  return reply;
}

CallStatus Worker::exchange(std::string_view method, const Json& arguments, double timeout_seconds,
                            const CallExtras& extras, const ReadValue& read) {
  const std::string id = std::to_string(random_seed());
  if (!ended_) {
    note_call_to(pid_);
    ::kill(-pid_, SIGCONT);
    channel_.send(dump_json({{"id", id}, {"method", method}, {"arguments", arguments}}), extras.descriptors);
  }
  Reply answer;  // keeps its descriptors open until they have gone
  for (Stopwatch watch; auto message = receive(timeout_seconds, extras.give_up); watch = {}) {
    timeout_seconds -= watch.seconds();
    Json body = parse_json(message->text).value_or(Json());
    try {
      if (body.at("id") != id) {
        end(Failure::Kind::Protocol, "it sent a forged message");
      } else if (body.contains("question") && extras.answer) {
        answer = extras.answer(body["question"]);
        channel_.send(dump_json(answer.value()), numbers_of(answer.descriptors));
      } else {
        return {body.contains("error") ? exception_from(body["error"]) : read_value(body.at("value"), read),
                std::move(message->descriptors)};
      }
    } catch (const Json::exception&) {
      end(Failure::Kind::Protocol, "it sent a malformed message");
    }
  }
  if (evicted_) throw_evicted();
  return {ended_};
}

}  // namespace kettlecorn
