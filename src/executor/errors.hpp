#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace kettlecorn::executor {

struct SourceLine {
  std::string file;
  int line = 0;
};

using ProgramId = std::array<int32_t, 3>;

// The text is not well-formed Triton IR, or a launch does not fit the kernel.
class InvalidKernel : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The IR is valid, but holds an operation that the executor cannot run.
class Unsupported : public std::runtime_error {
 public:
  explicit Unsupported(const std::string& operation, SourceLine where = {})
      : std::runtime_error(operation), where(std::move(where)) {}

  SourceLine where;
};

// The caller asked for a launch to stop.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("the launch was interrupted") {}
};

enum class FaultKind : uint8_t { out_of_bounds, uninitialised, race, endless, assertion, false_hint };

// The place in a launch at which something happened.
struct Site {
  std::string kernel;
  SourceLine where;
  std::optional<ProgramId> program;
};

// The kernel did something that is wrong on a GPU, whether or not a GPU would notice.
class Fault : public std::runtime_error {
 public:
  Fault(FaultKind kind, Site site, const std::string& message)
      : std::runtime_error(message), kind(kind), site(std::move(site)) {}

  FaultKind kind;
  Site site;
};

}  // namespace kettlecorn::executor
