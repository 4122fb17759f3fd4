#pragma once

#include <chrono>
#include <vector>

#include "executor/run/memory.hpp"
#include "executor/run/reports.hpp"
#include "executor/run/value.hpp"

namespace kettlecorn::executor {

// What one thread has stored to one tensor.
struct Tally {
  uint64_t bytes = 0;
  uint64_t low = ~uint64_t{0}, high = 0;  // the pointers between which it may have claimed elements
  uint64_t last_program = ~uint64_t{0};
  uint32_t last_line = 0;
};

// What the programs that run on one thread share.
struct Worker {
  const Program& program;
  const LaunchOptions& options;
  Memory& memory;
  std::span<const Argument> arguments;
  std::vector<Tally> tallies;
  bool has_company = false;  // other threads run this launch too
  uint64_t changes = 0;      // grows whenever a kernel with a `while` changes memory
  uint64_t rounds = 0;       // of `while` loops, since a program last began or ended
  double waiting_since = 0;
  bool (*should_stop)() = nullptr;
  uint32_t ticks = 0;
  std::chrono::steady_clock::time_point last_asked = std::chrono::steady_clock::now();

  // Called for each program and each round of a loop.
  void tick() {
    if (++ticks % 256 == 0 && should_stop != nullptr) consider_stopping();
  }
  void consider_stopping();
};

// A register file with its buffers.
class RegisterFile {
 public:
  RegisterFile() = default;
  RegisterFile(std::span<const RegisterShape> shapes, size_t spare_buffers, int spare_bits);

  Value* values() { return values_.data(); }
  size_t size() const { return values_.size(); }

 private:
  Pages pages_;
  std::vector<Value> values_;
};

// Programs are numbered with axis 0 changing fastest.
ProgramId program_id(const ProgramId& grid, uint64_t number);

// Why a lane cannot be trusted. A lane's taint is 0, or its cause's position in Machine::causes plus 1.
struct Cause {
  const Instruction* reader = nullptr;
  std::optional<RaceReport> race;  // it read what another program wrote; otherwise it read garbage
  GarbageSource source;
};

// Runs one program at a time. A program that waits for another can be left, and resumed later.
class Machine {
 public:
  enum class Status : uint8_t { finished, busy, waiting };

  explicit Machine(Worker& worker);

  void start(uint64_t number);
  Status resume();

  Site site(const Instruction& in) const;
  Site waiting_site() const { return site(*paused_); }
  std::string tensor_name(const Tensor& tensor) const;

  Worker& worker;
  Workspace space;
  Value* values = nullptr;
  uint64_t number = 0;
  Owner owner = kNobody;
  bool synchronised = false;  // it has used an atomic's result, so it may hold a lock

  // Taints are followed only from the moment that a program reads something untrustworthy.
  Value* taints = nullptr;  // null until then
  uint8_t control_taint = 0;
  std::vector<Cause> causes;
  Value* spare_taints = nullptr;  // two
  void begin_tainting();

 private:
  void set_parameters();
  void elementwise(const Instruction& in) const;
  bool try_shortcut(const Instruction& in) const;
  void other_instruction(const Instruction& in);
  bool is_stalled(const Instruction& repeat);
  Status run(const Instruction* code, const Instruction* next);

  RegisterFile registers_;
  RegisterFile taint_registers_;
  ProgramId id_{};
  const Instruction* paused_ = nullptr;
  bool progressed_ = false;
};

void load(Machine& machine, const Instruction& in);
void store(Machine& machine, const Instruction& in);
void atomic(Machine& machine, const Instruction& in);

// Works out the taint of an instruction's result, before it runs. For a store or an atomic, leaves the taint of what
// it writes in spare_taints[0].
void propagate_taint(Machine& machine, const Instruction& in);
void merge_taint(Machine& machine, Value& into, Value& more);

}  // namespace kettlecorn::executor
