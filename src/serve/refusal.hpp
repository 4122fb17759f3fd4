#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>

namespace kettlecorn::env {

// Every way in which a request can end without an answer. None uses a turn or earns a reward.
enum class ErrorKind : uint8_t {
  BadJson,
  UnknownType,
  Invalid,
  UnknownTask,
  BadTask,
  NoEpisode,
  EpisodeOver,
  StepInFlight,
  Busy,
  Pending,
  RateLimit,
  Draining,
  Cancelled,
  TooLarge,
  Unauthorised,
  Forbidden,
  NotFound,
  WrongMethod,
  Internal,
};

struct ErrorInfo {
  ErrorKind kind;
  std::string_view reason;  // ours, and stable
  std::string_view code;    // OpenEnv's
  int http_status;
};

const ErrorInfo& info_of(ErrorKind kind);

// A value where it is passed to a Responder, and an exception where a request is being read.
struct Refusal {
  ErrorKind kind;
  std::string message;
  int retry_after_seconds = 0;  // 0: the same request would fail again
};

// Gets the outcome of a request, exactly once.
template <class Value>
using Responder = std::function<void(const std::variant<Value, Refusal>&)>;

}  // namespace kettlecorn::env
