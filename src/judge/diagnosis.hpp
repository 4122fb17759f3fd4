#pragma once

#include <string>
#include <string_view>

#include "judge/reasons.hpp"
#include "util/accident.hpp"
#include "util/fields.hpp"
#include "worker/gpus.hpp"

namespace kettlecorn {

enum class ErrorOrigin { Python, Compiler, Executor };
inline constexpr auto kErrorOrigins = names_of<ErrorOrigin>("python", "compiler", "executor");
constexpr auto& enum_names(ErrorOrigin) { return kErrorOrigins; }

// An exception in a candidate's worker.
struct CandidateError {
  ErrorOrigin origin = ErrorOrigin::Python;
  std::string type;  // the exception's class, or the executor's kind of fault
  std::string message;
  int line = 0;
  bool deliberate = false;  // an `assert` or `raise` of the candidate's own
  GpuError gpu_error = GpuError::None;
  ErrorCauses causes;
  KC_FIELDS(origin, type, message, line, deliberate, gpu_error, causes)
};

struct ErrorContext {
  std::string_view source;  // the candidate's
  bool importing = false;
  bool shrunk = false;
  bool emulated = false;  // there is no GPU
};

// The reason for an error, and a message that a model can fix its code from. Only the advice reads the error's text.
Finding diagnose(const CandidateError& error, const ErrorContext& context);

// The part of a compiler's output that says what is wrong.
std::string summarise_build_log(std::string_view log);

}  // namespace kettlecorn
