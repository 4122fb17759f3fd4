#pragma once

#include <string>
#include <variant>

#include "util/names.hpp"

namespace kettlecorn {

// Why a class gave no row. The names are stored and shown, so they never change.
enum class DropReason {
  // mining
  Unsliceable,
  MissingImport,
  UnresolvedImport,
  ImportFailed,
  NeedsGpu,
  NoForward,
  NoArguments,
  NoInputs,
  BadOutput,
  TooLarge,
  // any stage
  Timeout,
  Crash,
  OutOfMemory,
  InternalError,
  // compiling
  TraceFailed,
  DataDependent,
  Random,
  LoweringFailed,
  NoKernel,
  EmitFailed,
  Unwritable,
  // verifying
  BadTask,
  Wrong,
  Rejected,
  CompileError,
  RuntimeError,
  Unsupported,
  // the dataset
  NotPure,
  Duplicate,
  Excluded,
};

inline constexpr auto kDropReasons = names_of<DropReason>(
    "unsliceable", "missing_import", "unresolved_import", "import_failed", "needs_gpu", "no_forward", "no_arguments",
    "no_inputs", "bad_output", "too_large", "timeout", "crash", "out_of_memory", "internal_error", "trace_failed",
    "data_dependent", "random", "lowering_failed", "no_kernel", "emit_failed", "unwritable", "bad_task", "wrong",
    "rejected", "compile_error", "runtime_error", "unsupported", "not_pure", "duplicate", "excluded");
static_assert(kDropReasons.of(DropReason::Excluded) == "excluded", "each reason needs its name");

inline std::string to_string(DropReason reason) { return std::string(kDropReasons.of(reason)); }

struct Drop {
  DropReason reason;
  std::string message;
  bool accident = false;       // a signal from outside or a full disk caused it, so it is not stored
  std::string verdict_reason;  // the judge's code, where a verdict caused it
};

template <class T>
using Outcome = std::variant<T, Drop>;

}  // namespace kettlecorn
