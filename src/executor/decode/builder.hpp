#pragma once

#include <string_view>
#include <vector>

#include "executor/program.hpp"

namespace kettlecorn::executor {

// A register seen as a type. The register is as large as the type, or is a scalar that stands for every lane.
struct Operand {
  Register id = kNoRegister;
  Type type;

  Operand as(Scalar element) const { return {id, type.with(element)}; }
  Operand shaped(std::vector<int> shape) const { return {id, type.shaped(std::move(shape))}; }
};

using Operands = std::vector<Operand>;
using BitMap = std::vector<int>;

// Appends instructions to a program, with a new register for each value.
class Builder {
 public:
  explicit Builder(const Routines& routines);

  Program& program() { return program_; }
  void locate(const Operation& op);  // what follows comes from this operation
  [[noreturn]] void unsupported(const std::string& detail = "") const;
  void require(bool condition, std::string_view problem) const;

  Operand parameter(const Type& type);
  Operand variable(const Type& type);  // to be set by `move`
  bool is_uniform(const Operand& operand) const { return program_.registers[operand.id].bits == 0; }

  // An instruction with no effect but its result. It goes to the prologue if all its operands are made there.
  Operand compute(Instruction instruction, const Type& result, const Operands& operands);
  // An instruction that stays in place. Returns its position.
  size_t append(Instruction instruction, const Operands& operands = {});
  size_t position() const { return program_.body.size(); }
  void land_here(size_t jump) { program_.body[jump].number = static_cast<int64_t>(position()); }

  int64_t add_message(Message message);  // returns its number

  Operand constant(const Type& type, uint64_t bits);
  bool has_lanes(std::string_view name, Scalar result, const Operands& operands) const;
  Operand lanes(std::string_view name, Scalar result, const Operands& operands, Instruction how = {.op = Op::lanes});
  std::vector<int> common_shape(const Operands& operands) const;
  Operand remap(const Operand& source, std::vector<int> shape, const BitMap& map, uint32_t set_bits = 0);
  Operand half(const Operand& source, int bit, bool upper);  // the lanes whose index has that bit clear or set
  Operand interleave(const Operand& lower, const Operand& upper, int bit);
  Operand interleave_all(Operands parts);  // as neighbouring lanes; their number is a power of two

  // Sets all targets at once. If there are none yet, makes them.
  void assign(Operands& targets, Operands values);

  Operand resize(const Operand& value, Scalar to, bool is_unsigned);
  Operand convert(const Operand& value, Scalar to, bool towards_zero = false);  // between floats

 private:
  LaneFunction find(std::string_view name, Scalar result, const Operands& operands) const;
  void complete(Instruction& instruction, const Operands& operands);

  Program program_;
  std::vector<bool> invariant_;
  const Operation* current_ = nullptr;
};

// Lets values whose lives do not overlap share a register, so that a kernel's working set stays in the cache.
void share_registers(Program& program);

}  // namespace kettlecorn::executor
