#pragma once

#include <array>
#include <limits>
#include <string>
#include <vector>

#include "executor/ir/module.hpp"
#include "executor/lanes/routines.hpp"

// A kernel, decoded for the executor's register machine.
//
// Every dimension of a block is a power of two, so a block is a function of the bits of its row-major index, and the
// machine knows no shapes. A reshape is nothing, and a transpose or a broadcast renames index bits. Calls, combiners
// and arithmetic on narrow types have been expanded in line.
namespace kettlecorn::executor {

using Register = uint32_t;
constexpr Register kNoRegister = std::numeric_limits<Register>::max();

enum class Op : uint8_t {
  // Lane by lane, through `lanes`. From `add` on, each first looks for a result that needs no work for each lane.
  scalar,
  lanes,
  rounded,  // under the rounding mode in `number`
  add,
  subtract,
  multiply,
  shift_left,
  divide,
  remainder,
  resize,   // `flag`: the operand is unsigned
  compare,  // `number`: a Comparison; `flag`: unsigned
  offset,   // pointer + index * `number`
  select,
  conjunction,
  disjunction,
  adopt,  // turns an integer into a pointer to whichever tensor holds that address; `flag`: the reverse

  constant,  // `number`
  range,     // `number` + index
  program_id,
  program_count,  // both along axis `number`
  move,           // `flag`: the operand is dead afterwards and may give up its buffer
  remap,          // result bit b is the operand's bit `bit_map[b]`; the operand's bits in `number` are set
  interleave,     // joins two operands along the new bit `axis.low`
  extract,        // in[0][in[1]]
  insert,         // out[in[1]] = in[0]
  gather,         // along `axis` of the result; the operand's axis has `number` bits
  histogram,      // of an operand with `number` bits
  fold,           // a float32 reduction along `axis` of the operand; `number`: a Fold
  running_sum,    // of float32 along `axis`; `flag`: in reverse
  dot,            // `product`; `number`: an Accumulator; `flag`: a GPU would use its tensor cores

  load,             // pointer, mask, other; `flag`: volatile
  store,            // pointer, mask, value
  atomic,           // pointer, mask, value, expected; `number`: an Atomic; `flag`: its result is used
  probe,            // pointer, mask: checks an access without making it; `number`: its Op
  tally,            // adds `number` to the count that `axis.low` gives as a Tally
  barrier,          // between the warps of a program
  wait_for_launch,  // until the launch before this one has ended

  jump,         // to instruction `number`, as in the next five
  jump_unless,  // condition
  guess,        // stands for a branch whose condition is not known; `flag`: it always jumps
  loop_enter,   // counter, limit, step; `flag`: unsigned
  loop_next,
  repeat,     // ends a round of a `while`; in[0]: the count of changes to memory; `flag`: the condition reads memory
  watch,      // notes whether in[0] and in[1] differ, for the next `repeat`
  assertion,  // with message `number`; `flag`: of what a hint says
  print,      // with message `number`; `flag`: in hexadecimal
  stop,
};

// Which lanes of an operand do not matter, so that garbage in them does not spoil the result.
enum class Shield : uint8_t { none, unselected, zero, one };

// What is counted of a launch: bytes, and the operations of its products.
// `wasted` are the other bytes of the 32-byte sectors that its accesses touch, and `wasteful_line` is the line of
// source that wastes the most.
enum class Tally : uint8_t { loaded, stored, on_tensor_cores, off_tensor_cores, wasted, wasteful_line };
using Tallies = std::array<double, 6>;

enum class Comparison : uint8_t { equal, unequal, less, at_most };
enum class Atomic : uint8_t {
  bit_and,
  bit_or,
  bit_xor,
  add,
  float_add,
  max,
  min,
  umax,
  umin,
  exchange,
  compare_exchange
};

struct Axis {
  uint8_t low = 0, bits = 0;

  uint32_t mask() const { return ((1U << bits) - 1) << low; }
};

struct ProductBits {
  uint8_t rows = 0, columns = 0, depth = 0;  // any further bits of the result are a batch
};

constexpr int kThreadBits = 5;  // a warp has 32 threads

// How a GPU spreads the lanes of one load or store over the threads of a program.
struct Layout {
  int line = 0;
  std::vector<uint8_t> warp_bits;  // the bits of a lane's index that give its warp
  int family = -1;                 // accesses of one family hold each lane in the same thread; -1 for none
  Axis hinted_vector;              // lanes that a thread moves at once only because of hints
  std::vector<int> hint_lines;
};

constexpr size_t kMaxLayouts = size_t{1} << 11;

struct Instruction {
  Op op = Op::stop;
  uint8_t bits = 0;  // of the index of the block that it works on
  uint8_t arity = 0;
  bool flag = false;
  Register out = kNoRegister;
  std::array<Register, kMaxOperands> in{};  // 0 beyond `arity`
  LaneFunction lanes = nullptr;
  int64_t number = 0;
  uint32_t line = 0;          // into Program::lines
  uint16_t layout = 0;        // of a load or a store, into Program::layouts; 0 if it is not known
  bool skips_rounds = false;  // of a `loop_next`: it goes half of the way that is left
  Shield shield = Shield::none;
  Scalar element = Scalar::other;  // of an atomic, a probe or a print
  Axis axis;
  ProductBits product;
  std::array<int8_t, kMaxBits> bit_map{};  // -1: no bit of the operand
};

struct RegisterShape {
  uint8_t width = 0, bits = 0;

  auto operator<=>(const RegisterShape&) const = default;
};

struct Message {
  std::string text;
  std::vector<int> shape;  // of the printed value
  bool is_signed = true;
  bool is_pointer = false;
};

// What a kernel may do through one of its parameters.
struct Use {
  bool reads = false, writes = false;
};

struct Program {
  std::string name;
  std::vector<std::string> parameter_names;
  std::vector<Type> parameter_types;  // parameter i arrives in register i
  std::vector<Use> parameter_uses;
  const Routines* routines = nullptr;
  std::vector<RegisterShape> registers;
  std::vector<Instruction> prologue;  // what is the same for all programs of a launch
  std::vector<Instruction> body;
  std::vector<SourceLine> lines;
  std::vector<Message> messages;
  std::vector<Layout> layouts{1};
  int warps = 1;
  int widest = 0;  // the most index bits of any instruction

  bool communicates = false;  // has atomics or volatile loads, so programs may wait for each other
  bool prints = false;
  bool has_open_loop = false;        // has a `while`
  bool adopts_addresses = false;     // makes pointers from integers, so it may reach tensors that are not arguments
  bool releases_dependents = false;  // lets a dependent launch begin before this one has ended
};

// `warps` is the kernel's `num_warps`. Throws Unsupported or InvalidKernel.
Program decode(const Module& module, const Routines& routines, int warps = 4);

}  // namespace kettlecorn::executor
