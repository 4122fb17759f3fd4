#pragma once

#include <optional>
#include <string>
#include <vector>

#include "executor/program.hpp"
#include "executor/shadow.hpp"

// The wording of faults and of printed values. Each fault says what happened, where, and how it is usually mended.
namespace kettlecorn::executor {

struct BoundsReport {
  Op op = Op::load;
  std::string tensor;  // empty if the pointer belongs to none
  int64_t element = 0, first = 0, end = 0;
  bool from_garbage = false;
};

enum class Conflict : uint8_t { two_stores, store_and_atomic, read_of_store };

struct RaceReport {
  Conflict conflict = Conflict::two_stores;
  std::string tensor;
  int64_t element = 0;
  std::optional<ProgramId> other;
};

struct GarbageReport {
  size_t count = 0, total = 0;
  std::vector<int64_t> first;
  std::optional<GarbageSource> source;  // none if the element was never written
  std::optional<Site> last_store;
};

enum class Stall : uint8_t { bad_step, no_progress, deadlock, out_of_patience };

Fault bounds_fault(const Site& site, const BoundsReport& report);
Fault race_fault(const Site& site, const RaceReport& report);
Fault garbage_fault(const GarbageReport& report);
Fault endless_fault(const Site& site, Stall stall, double patience_seconds);
Fault assertion_fault(const Site& site, const std::string& text);

// One line for each lane of a `tt.print`, in the GPU's format. `elements` is null if it has no operand.
std::string printed_lines(const Instruction& print, const Message& message, ProgramId id, const std::byte* elements);

}  // namespace kettlecorn::executor
