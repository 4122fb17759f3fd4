#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "util/files.hpp"
#include "util/json_fwd.hpp"
#include "worker/channel.hpp"

namespace kettlecorn {

class Parent;

struct Frame {
  std::string file;
  int line = 0;
  std::string function;
  std::string text;
};

// Why a call gave no value. After any kind but Exception the worker is gone, and later calls fail in the same way.
struct Failure {
  enum class Kind {
    Exception,  // raised by the Python code
    Timeout,
    Crash,     // it exited or was killed by a signal
    Memory,    // over the limit on memory or processes
    Protocol,  // it sent something other than its reply, or too much output
  };
  Kind kind = Kind::Exception;
  std::string type;  // the exception's class
  std::string message;
  std::vector<Frame> frames;  // the exception's, innermost last

  // "Type: message", or what happened to the worker.
  std::string describe() const;
};

class Reply {
 public:
  std::optional<Failure> failure;
  std::vector<Fd> descriptors;

  Reply() = default;
  explicit Reply(Json value);
  explicit Reply(Failure cause) : failure(std::move(cause)) {}

  // Throws an InternalError after a failure: for calls that run only our own code.
  const Json& value() const;

 private:
  std::shared_ptr<const Json> value_;
};

struct CallExtras {
  // Sent along. The Python function takes them as its `descriptors` argument, and owns them.
  std::vector<int> descriptors;
  // Answers the worker's `ask()` during the call. The time that it takes does not count against the call.
  std::function<Reply(const Json& question)> answer;
  // Asked ten times a second. Once it is true, the call ends as if its time had run out.
  std::function<bool()> give_up;
};

// A sandboxed Python process that serves one thread's calls. It ends, with all its descendants, when this object does.
class Worker {
 public:
  Worker(Worker&&) noexcept = default;
  Worker& operator=(Worker&&) = delete;
  ~Worker();

  // Calls `kettlecorn.worker.<method>(**arguments)`, where a method is "module.function".
  Reply call(std::string_view method, const Json& arguments, double timeout_seconds, const CallExtras& extras = {});

  // Between calls: stops every thread and descendant until the next call.
  void suspend();

  pid_t pid() const { return pid_; }
  bool alive() const { return !ended_; }
  const fs::path& scratch() const { return scratch_.path(); }
  const std::vector<std::string>& sandbox_layers() const { return layers_; }
  // The end of what it has printed.
  const std::string& output() const { return output_; }
  void forget_output() { output_.clear(); }

 private:
  friend class Pool;
  Worker(std::shared_ptr<Parent> parent, Json setup, uint64_t memory_bytes);

  Reply exchange(std::string_view method, const Json& arguments, double timeout_seconds, const CallExtras& extras);
  std::optional<Message> receive(double timeout_seconds, const std::function<bool()>& give_up = {});
  void read_output();
  void check_limits();
  void end(Failure::Kind kind, std::string message);

  std::shared_ptr<Parent> parent_;
  TempDir scratch_;
  Fd their_end_;
  Channel channel_;
  Fd log_;
  pid_t pid_ = 0;
  uint64_t memory_bytes_ = 0;
  uint64_t printed_bytes_ = 0;
  std::string output_;
  std::vector<std::string> layers_;
  std::optional<Failure> ended_;
};

}  // namespace kettlecorn
