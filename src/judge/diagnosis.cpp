#include "judge/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kMessageBytes = 1500;

struct Advice {
  std::string_view names;
  std::string_view text;  // {0} is the name
};

// Names that models write and Triton 3.6 lacks.
constexpr std::array kTritonNames = {
    Advice{"tanh sinh cosh tan asin acos atan atan2 asinh acosh atanh pow log1p log10 expm1 exp10 erfc erfinv lgamma "
           "tgamma cbrt round rint trunc llrint fmod hypot copysign isnan isinf signbit",
           "use `libdevice.{0}`, after `from triton.language.extra import libdevice`"},
    Advice{"libdevice", "use `from triton.language.extra import libdevice`, and then `libdevice.<name>`"},
    Advice{"relu", "use `tl.maximum(x, 0.0)`"},
    Advice{"leaky_relu", "use `tl.where(x > 0, x, slope * x)`"},
    Advice{"gelu", "use `0.5 * x * (1 + tl.erf(x * 0.7071067811865476))`"},
    Advice{"silu swish", "use `x * tl.sigmoid(x)`"},
    Advice{"softplus", "use `tl.where(x > 20, x, tl.log(1 + tl.exp(x)))`"},
    Advice{"mean", "use `tl.sum(x, axis) / count`"},
    Advice{"square", "use `x * x`"},
    Advice{"__pow__", "in place of `**`, multiply, or use `libdevice.pow`"},
    Advice{"power", "use `libdevice.pow`, after `from triton.language.extra import libdevice`"},
    Advice{"sign", "use `tl.where(x > 0, 1.0, tl.where(x < 0, -1.0, 0.0))`"},
    Advice{"clip", "use `tl.clamp(x, low, high)`"},
    Advice{"max fmax", "use `tl.maximum(a, b)`"},
    Advice{"min fmin", "use `tl.minimum(a, b)`"},
    Advice{"any", "use `tl.max(x.to(tl.int32), axis) > 0`"},
    Advice{"all", "use `tl.min(x.to(tl.int32), axis) > 0`"},
    Advice{"ones", "use `tl.full(shape, 1, dtype)`"},
    Advice{"ones_like full_like", "use `tl.zeros_like(x) + value`"},
    Advice{"matmul mm", "use `tl.dot(a, b)`"},
    Advice{"transpose", "use `tl.trans(x)`"},
    Advice{"unsqueeze", "use `x[:, None]` or `tl.expand_dims(x, axis)`"},
    Advice{"astype", "use `x.to(dtype)`"},
    Advice{"inf infinity", "use `float('inf')`"},
    Advice{"pi", "use `3.141592653589793`"},
    Advice{"sync barrier syncthreads", "use `tl.debug_barrier()`"},
    Advice{"grid_dim grid_size", "use `tl.num_programs(axis)`"},
    Advice{"shared_memory shared static_shared_memory", "Triton manages shared memory itself: keep values in blocks"},
};

constexpr std::array<std::pair<std::string_view, std::string_view>, 13> kImports = {{
    {"torch", "import torch"},
    {"nn", "import torch.nn as nn"},
    {"F", "import torch.nn.functional as F"},
    {"triton", "import triton"},
    {"tl", "import triton.language as tl"},
    {"math", "import math"},
    {"np", "import numpy as np"},
    {"dist", "import torch.distributed as dist"},
    {"Tensor", "from torch import Tensor"},
    {"Optional", "from typing import Optional"},
    {"Tuple", "from typing import Tuple"},
    {"libdevice", "from triton.language.extra import libdevice"},
    {"load_inline", "from torch.utils.cpp_extension import load_inline"},
}};

constexpr std::array<std::pair<std::string_view, Reason>, 7> kExecutorFaults = {{
    {"out_of_bounds", Reason::OutOfBounds},
    {"uninitialised", Reason::Uninitialised},
    {"race", Reason::Race},
    {"false_hint", Reason::FalseHint},
    {"endless", Reason::EndlessKernel},
    {"assertion", Reason::DeviceAssertion},
    {"unsupported", Reason::UnsupportedOperation},
}};

// The name in the first quotes after `lead`.
std::string quoted_after(std::string_view message, std::string_view lead) {
  const size_t at = message.find(lead);
  if (at == std::string_view::npos) return "";
  message.remove_prefix(at + lead.size());
  const size_t start = message.find_first_not_of("\\'\"");
  if (start == std::string_view::npos) return "";
  return std::string(message.substr(start, message.find_first_of("\\'\" ", start) - start));
}

std::string missing_triton_name(const CandidateError& error) {
  if (error.origin != ErrorOrigin::Compiler && !contains(error.message, "triton")) return "";
  const std::string attribute = quoted_after(error.message, "has no attribute ");
  return attribute.empty() ? quoted_after(error.message, "cannot import name ") : attribute;
}

// From Python's message, or from that of Triton's compiler for a name inside a kernel.
std::string undefined_name(const CandidateError& error) {
  if (error.type == "NameError" && contains(error.message, "name '")) return quoted_after(error.message, "name ");
  const std::string_view before = std::string_view(error.message).substr(0, error.message.find(" is not defined"));
  return before.size() == error.message.size() ? "" : std::string(before.substr(before.find_last_of("'\" \n") + 1));
}

std::string advice_for(const CandidateError& error) {
  const std::string name = missing_triton_name(error);
  for (const Advice& advice : kTritonNames) {
    if (std::ranges::count(split(advice.names, ' '), name) > 0) {
      return ". Triton has no `" + name + "` there: " + fmt::format(fmt::runtime(advice.text), name);
    }
  }
  const std::string undefined = undefined_name(error);
  for (const auto& [module, statement] : kImports) {
    if (undefined == module) return fmt::format(". The file lacks an import. Add `{}`", statement);
  }
  return "";
}

int line_that_uses(std::string_view source, const std::string& name) {
  const auto lines = split_lines(source);
  for (size_t i = 0; !name.empty() && i < lines.size(); ++i) {
    const std::string_view code = lines[i].substr(0, lines[i].find('#'));
    const auto uses = [&](const char* owner) { return contains(code, owner + name); };
    if (uses("tl.") || uses("tl.math.") || uses("libdevice.")) return static_cast<int>(i) + 1;
  }
  return 0;
}

Reason reason_for(const CandidateError& error, const ErrorContext& context) {
  if (error.origin == ErrorOrigin::Executor) {
    for (const auto& [kind, reason] : kExecutorFaults) {
      if (error.type == kind) return reason;
    }
  }
  if (error.type == "TooManyOperations") return Reason::TooManyOperations;
  if (error.type == "WrongGradient") return Reason::Gradient;
  if (error.type == "BuildError") return Reason::CudaCompile;
  if (error.origin == ErrorOrigin::Compiler) return Reason::TritonCompile;
  if (error.type == "SyntaxError" || error.type == "IndentationError" || error.type == "TabError")
    return Reason::Syntax;
  if (error.type == "SystemExit") return Reason::Crash;
  if (context.emulated && !error.deliberate && error.gpu_error == GpuError::NoDevice) return Reason::NeedsGpu;
  if (error.type == "OutOfMemoryError" || error.gpu_error == GpuError::OutOfMemory) return Reason::OutOfMemory;
  if (context.importing) return Reason::Import;
  if (error.type == "MemoryError") return Reason::OutOfMemory;
  if (error.type == "GridTooLarge") return Reason::LaunchLimit;
  if (error.gpu_error == GpuError::IllegalAccess) return Reason::OutOfBounds;
  if (error.gpu_error == GpuError::Assertion) return Reason::DeviceAssertion;
  const bool is_check = error.deliberate || error.type == "AssertionError";
  return context.shrunk && is_check ? Reason::RefusesShrunkShape : Reason::Exception;
}

}  // namespace

Finding diagnose(const CandidateError& error, const ErrorContext& context) {
  const Reason reason = reason_for(error, context);
  const int line = error.line > 0 ? error.line : line_that_uses(context.source, missing_triton_name(error));
  // PyTorch follows a CUDA error with general advice, and Triton one of ptxas with a command for files that are gone.
  const size_t end = std::min(error.message.find("\nSearch for `cuda"), error.message.find("\nRepro command:"));
  const std::string_view text = std::string_view(error.message).substr(0, end);
  const bool names_itself = error.origin == ErrorOrigin::Executor || error.type == "BuildError" ||
                            error.type == "CompilationError" || reason == Reason::Gradient;
  const bool names_line = error.origin == ErrorOrigin::Executor && contains(text, fmt::format("line {}", line));
  std::string message =
      at_line(names_line ? 0 : line) + (names_itself ? "" : error.type + ": ") + shorten(trim(text), kMessageBytes);
  return {reason, message + advice_for(error), error.causes.is_accident()};
}

std::string summarise_build_log(std::string_view log) {
  std::vector<std::string> errors;
  const auto lines = split_lines(log);
  for (size_t i = 0; i < lines.size(); ++i) {
    std::string_view line = lines[i];
    if (!contains(line, "error:") && !contains(line, "error #") && !contains(line, "fatal")) continue;
    if (const size_t folder = line.find("/build/"); folder < line.find(' ')) line.remove_prefix(folder + 7);
    errors.emplace_back(shorten(line, 400));
    // Both compilers quote the source line next. Keep it, since the line numbers are those of a generated file.
    if (i + 1 < lines.size() && lines[i + 1].starts_with(' ')) errors.emplace_back(shorten(lines[i + 1], 200));
  }
  if (errors.empty()) return std::string(log.substr(log.size() - std::min(log.size(), kMessageBytes)));
  return shorten(join(errors, "\n"), kMessageBytes);
}

}  // namespace kettlecorn
