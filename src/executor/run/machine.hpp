#pragma once

#include <chrono>
#include <vector>

#include "executor/run/hazards.hpp"
#include "executor/run/reports.hpp"
#include "executor/run/value.hpp"

namespace kettlecorn::executor {

// What one thread has done to one tensor.
struct AccessStats {
  uint64_t bytes = 0;
  uint64_t low = ~uint64_t{0}, high = 0;  // the pointers between which it may have claimed elements
  uint64_t last_program = ~uint64_t{0};
  uint32_t last_line = 0;
  AddressRange read{~uint64_t{0}, 0};  // the pointers between which it is on record as a reader
};

// A worker has reached its `tick_limit`.
struct OutOfTicks : std::exception {};

// What the programs that run on one thread share.
struct Worker {
  const Program& program;
  const LaunchOptions& options;
  Memory& memory;
  std::span<const Argument> arguments;
  std::vector<AccessStats> access_stats;
  bool is_multithreaded = false;  // other threads run this launch too
  uint64_t changes = 0;           // grows whenever a kernel with a `while` changes memory
  uint64_t rounds = 0;            // of `while` loops, since a program last began or ended
  double waiting_since = 0;
  bool (*should_stop)() = nullptr;
  uint64_t ticks = 0;
  uint64_t tick_limit = ~uint64_t{0};
  bool replays = false;  // it stores nothing, and taints what is read from `overwrites`
  Overwrites overwrites;
  std::vector<uint64_t> address_sums;  // of the active lanes of the probes on each of the program's lines
  Tallies tallies{};                   // of probes and tallies
  std::vector<double> wasted;          // on each of the program's lines; empty unless that is counted
  std::chrono::steady_clock::time_point last_asked = std::chrono::steady_clock::now();

  // Called for each program and each round of a loop.
  void tick() {
    if (++ticks % 256 == 0) consider_stopping();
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

// A lane is tainted by uninitialised memory, a race with another program or warp, or a false hint.
enum class TaintKind : uint8_t { garbage, other_program, other_warp, hint };

constexpr int kNoWarp = -1;

// Why a lane cannot be trusted. A lane's taint is 0, or its cause's position in Machine::causes plus 1.
struct Cause {
  const Instruction* reader = nullptr;
  TaintKind kind = TaintKind::garbage;
  int safe_warp = kNoWarp;     // in this warp the lane can be trusted
  std::optional<Fault> fault;  // to throw if the lane is stored
  GarbageSource source;        // instead, for garbage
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
  WarpLog& warp_log = WarpLog::of_this_thread();
  Workspace space;
  Value* values = nullptr;
  uint64_t number = 0;
  Owner owner = kNobody;
  bool synchronised = false;  // it has used an atomic's result, so it may hold a lock
  bool has_waited = false;    // for the launch before this one
  bool follows_warps = false;
  bool guess = false;  // the condition of each branch that is not known
  bool has_guessed = false;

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
void probe(Machine& machine, const Instruction& in);

// Works out the taint of an instruction's result, before it runs. For a store or an atomic, leaves the taint of what
// it writes in spare_taints[0].
void propagate_taint(Machine& machine, const Instruction& in);
void merge_taint(Machine& machine, Value& into, Value& more);

}  // namespace kettlecorn::executor
