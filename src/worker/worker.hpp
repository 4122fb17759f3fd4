#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "util/fields.hpp"
#include "util/files.hpp"
#include "util/json_fwd.hpp"
#include "worker/channel.hpp"
#include "worker/gpus.hpp"

namespace kettlecorn {

class Parent;
template <class Request, class Value>
struct WorkerCall;

struct Frame {
  std::string file;
  int line = 0;
  std::string function;
  std::string text;
  KC_FIELDS(file, line, function, text)
};

// Why a call gave no value. Except after Exception and BadReply the worker is gone, and later calls fail alike.
struct Failure {
  enum class Kind {
    Exception,  // raised by the Python code
    Timeout,
    Crash,     // it exited or was killed by a signal
    Memory,    // over the limit on memory or processes
    Output,    // over the limit on what it prints
    Protocol,  // it sent something other than its reply
    BadReply,  // its reply does not have the declared type
  };
  Kind kind = Kind::Exception;
  std::string type;  // the exception's class
  std::string message;
  std::vector<Frame> frames;  // the exception's, innermost last
  bool accident = false;      // its cause is a signal from outside or a full disk, and not the code that ran
  GpuError gpu_error = GpuError::None;

  // "Type: message", or what happened to the worker.
  std::string describe() const;
};

struct CallStatus {
  std::optional<Failure> failure;
  std::vector<Fd> descriptors;  // that came with the reply

  [[noreturn]] void throw_failure() const;
};

template <class Value>
class CallResult : public CallStatus {
 public:
  CallResult() = default;
  explicit CallResult(Value value) : value_(std::make_shared<Value>(std::move(value))) {}
  explicit CallResult(Failure cause) : CallStatus{std::move(cause)} {}

  // Throws an InternalError after a failure: for calls that run only our own code.
  const Value& value() const& { return checked(); }
  Value value() && { return std::move(checked()); }

 private:
  Value& checked() const {
    if (!value_) throw_failure();
    return *value_;
  }

  std::shared_ptr<Value> value_;  // a pointer, so that this header needs no definition of Json
};

// The answer to a worker's `ask()`.
using Reply = CallResult<Json>;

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

  // Calls a Python function. Defined in worker/call.hpp.
  template <class Request, class Value>
  CallResult<Value> call(const WorkerCall<Request, Value>& function, const std::type_identity_t<Request>& request,
                         double timeout_seconds, const CallExtras& extras = {});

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

  using ReadValue = std::function<void(const Json&)>;
  CallStatus send_request(std::string_view method, const Json& arguments, double timeout_seconds,
                          const CallExtras& extras, const ReadValue& read);
  CallStatus exchange(std::string_view method, const Json& arguments, double timeout_seconds, const CallExtras& extras,
                      const ReadValue& read);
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
  bool evicted_ = false;
};

}  // namespace kettlecorn
