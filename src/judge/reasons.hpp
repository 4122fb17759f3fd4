#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "judge/verdict.hpp"

namespace kettlecorn {

// Why a candidate got its status. Each has one status, and a code that never changes.
enum class Reason {
  Passed,
  // wrong
  Values,
  Insensitive,
  Uninitialised,
  Shape,
  Dtype,
  Structure,
  OutputDevice,
  InputChanged,
  Gradient,
  // rejected
  NoKernelWork,
  TorchDidWork,
  HiddenWork,
  LibraryKernel,
  LowerPrecision,
  Tampering,
  BackgroundThread,
  SideStream,
  TensorSubclass,
  TimedDifferently,
  ImpossibleTime,
  // compile_error
  Syntax,
  Import,
  MissingClass,
  TritonCompile,
  CudaCompile,
  // runtime_error
  Exception,
  OutOfBounds,
  Race,
  FalseHint,
  DeviceAssertion,
  LaunchLimit,
  Crash,
  OutOfMemory,
  MismatchedCollectives,
  // timeout
  Timeout,
  EndlessKernel,
  TooManyOperations,
  Deadlock,
  // unsupported
  NeedsGpu,
  NeedsMulticast,
  NeedsPackage,
  UnsupportedOperation,
  RefusesShrunkShape,
  ExecutorTooSlow,
  TaskTooLarge,
  // bad_task
  TaskError,
  ConstantOutput,
  NotRepeatable,
  IllConditioned,
  MissingData,
  RandomReference,
  // internal_error
  Internal,
};

Status status_of(Reason reason);
std::string_view code_of(Reason reason);

struct Finding {
  Reason reason;
  std::string message;
  // A worker was killed from outside, or the disk is full. That says nothing about the code, so it is judged again.
  bool accident = false;
};

// What a check returns: nothing if it passed.
using MaybeFinding = std::optional<Finding>;

// For a reply from a candidate's worker that our own code there would not have sent.
inline Finding forged_reply() { return {Reason::Tampering, "it tampered with the judge's messages"}; }

// "line 12: ", or nothing where the line is not known.
std::string at_line(int line);

}  // namespace kettlecorn
