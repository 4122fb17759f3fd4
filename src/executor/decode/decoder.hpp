#pragma once

#include <functional>
#include <unordered_map>

#include "executor/decode/builder.hpp"

namespace kettlecorn::executor {

class Decoder;

// How to decode one IR operation. It returns the operation's results.
struct Rule {
  std::function<Operands(Decoder&, const Operation&)> decode;
  bool lanewise = false;  // written for scalars, it works as well on whole blocks
};

using Rules = std::unordered_map<std::string_view, Rule>;

void add_arithmetic_rules(Rules& rules);
void add_libdevice_rules(Rules& rules);
void add_shape_rules(Rules& rules);
void add_combiner_rules(Rules& rules);
void add_dot_rules(Rules& rules);
void add_effect_rules(Rules& rules);
void add_control_rules(Rules& rules);
void add_hint_rules(Rules& rules);
void add_assembly_rules(Rules& rules);

// For the result of an operation that may carry a `tl.max_constancy`.
void check_constancy(Decoder& decoder, const Operation& op, const Operand& value);

// Decodes a kernel, with a register for each value.
Program translate(const Module& module, const Routines& routines, int warps);

// Walks the IR, and knows which operand each of its names stands for.
class Decoder : public Builder {
 public:
  Decoder(const Module& module, const Routines& routines, int warps);

  const Operand& value(const std::string& name) const;
  const Operand& operand(const Operation& op, size_t index) const { return value(op.operand(index)); }
  Operands values(const std::vector<std::string>& names) const;

  // These decode a region in line and return what it yields. `names` is empty if its first block names the arguments.
  Operands expand(const Region& region, const std::vector<std::string>& names, const Operands& arguments);
  Operands call(const Function& function, const Operands& arguments);

  const Module& module() const { return module_; }
  int warp_bits() const { return warp_bits_; }
  uint16_t layout_of(const Operation& access) const;
  static bool is_lanewise(const Region& region);

 private:
  void bind(const std::vector<std::string>& names, const Operands& operands);
  const Operation* expand_block(const Block& block);
  Operands expand_branches(const Region& region);

  const Module& module_;
  int warp_bits_;
  std::unordered_map<const Operation*, uint16_t> layouts_;
  std::unordered_map<std::string, Operand> values_;
  int depth_ = 0;
  int steps_ = 0;
};

}  // namespace kettlecorn::executor
