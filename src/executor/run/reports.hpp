#pragma once

#include <optional>
#include <string>
#include <vector>

#include "executor/program.hpp"
#include "executor/shadow.hpp"

// The wording of faults and of printed values. Each fault says what happened, where, and how it is usually mended.
namespace kettlecorn::executor {

// Only an overflow of 32 bits leads this far below a tensor's start.
constexpr int64_t kWrappedOffset = -(int64_t{1} << 30);

struct BoundsReport {
  Op op = Op::load;
  std::string tensor;  // empty if the pointer belongs to none
  int64_t element = 0, first = 0, end = 0;
  bool from_garbage = false;
};

enum class Conflict : uint8_t {
  two_stores,
  store_and_atomic,
  read_of_store,
  early_read,
  read_across_warps,
  store_across_warps
};

struct RaceReport {
  Conflict conflict = Conflict::two_stores;
  std::string tensor;
  int64_t element = 0;
  std::optional<ProgramId> other;
  int line = 0;  // of the other warp's store
};

enum class HintViolation : uint8_t { misaligned, scattered, mask_varies };

struct VectorReport {
  HintViolation violation = HintViolation::misaligned;
  Op op = Op::load;
  size_t lanes = 0;
  std::vector<int> hint_lines;
  std::string tensor;
  int64_t element = 0;
};

struct GarbageReport {
  size_t count = 0, total = 0;
  std::vector<int64_t> first;
  std::optional<GarbageSource> source;  // none if the element was never written
  std::optional<Site> last_store;
};

enum class Stall : uint8_t { bad_step, no_progress, deadlock, out_of_patience };

Fault bounds_fault(const Site& site, const BoundsReport& report);
Fault overflow_fault(const Site& site);
Fault race_fault(const Site& site, const RaceReport& report);
Fault garbage_fault(const GarbageReport& report);
Fault endless_fault(const Site& site, Stall stall, double patience_seconds);
Fault hint_fault(const Site& site, const std::string& text);
Fault vector_fault(const Site& site, const VectorReport& report);
Fault assertion_fault(const Site& site, const std::string& text);

// One line for each lane of a `tt.print`, in the GPU's format. `elements` is null if it has no operand.
std::string printed_lines(const Instruction& print, const Message& message, ProgramId id, const std::byte* elements);

}  // namespace kettlecorn::executor
