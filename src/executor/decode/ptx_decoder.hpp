#pragma once

#include <map>

#include "executor/decode/decoder.hpp"
#include "executor/ir/ptx.hpp"

namespace kettlecorn::executor {

struct PtxType {
  Scalar scalar = Scalar::other;
  bool is_signed = false;
  int count = 1;  // 2 for a pair in one register, such as `f16x2`
};

// Decodes inline assembly, one statement at a time. Its registers hold bits, as integers of their width.
class PtxDecoder {
 public:
  explicit PtxDecoder(Decoder& decoder) : d(decoder) {}

  void run(const PtxStatement& statement);
  void set(const std::string& name, const Operand& value) { registers_[name] = bits_of(value); }
  Operand get(const std::string& name, Scalar scalar);  // a register or a literal

  // The parts of one register, the lowest first.
  Operands split(const Operand& whole, Scalar part, size_t count);
  Operand join(const Operands& parts);

  // These serve the rules for instructions. Operand 0 is the result.
  [[noreturn]] void unsupported() const;
  const PtxStatement& statement() const { return *statement_; }
  bool take(std::string_view modifier);  // one that no rule takes makes the statement unsupported
  PtxType type(size_t index = 0) const;
  const std::vector<std::string>& names(size_t operand) const;
  Operand read(size_t operand, Scalar scalar);
  Operands read_parts(size_t operand, const PtxType& type);
  void write(const std::string& name, const Operand& value);
  void write(const Operand& value);

  Operand integer(uint64_t number) { return d.constant({Scalar::i64, 0, {}}, number); }
  Operand wide(const Operand& value, bool is_signed = false) { return d.resize(value, Scalar::i64, !is_signed); }
  Operand compute(std::string_view name, const Operands& operands) {
    return d.lanes(name, operands.front().type.scalar, operands);
  }

  Decoder& d;

 private:
  static Operand bits_of(const Operand& value);
  Operand literal(const std::string& text, Scalar scalar);

  std::map<std::string, Operand> registers_;
  const PtxStatement* statement_ = nullptr;
  std::vector<std::string> modifiers_;
  std::vector<PtxType> types_;
};

// Throws Unsupported.
void decode_instruction(PtxDecoder& ptx);

}  // namespace kettlecorn::executor
