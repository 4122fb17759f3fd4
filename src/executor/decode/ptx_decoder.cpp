#include "executor/decode/ptx_decoder.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <numeric>

#include "spec/target.hpp"

namespace kettlecorn::executor {
namespace {

const PtxType* type_named(std::string_view name) {
  using enum Scalar;
  static const std::unordered_map<std::string_view, PtxType> types{{"pred", {i1}},
                                                                   {"b8", {i8}},
                                                                   {"u8", {i8}},
                                                                   {"s8", {i8, true}},
                                                                   {"b16", {i16}},
                                                                   {"u16", {i16}},
                                                                   {"s16", {i16, true}},
                                                                   {"b32", {i32}},
                                                                   {"u32", {i32}},
                                                                   {"s32", {i32, true}},
                                                                   {"b64", {i64}},
                                                                   {"u64", {i64}},
                                                                   {"s64", {i64, true}},
                                                                   {"f16", {f16}},
                                                                   {"f32", {f32}},
                                                                   {"bf16", {bf16}},
                                                                   {"f64", {f64}},
                                                                   {"f16x2", {f16, false, 2}},
                                                                   {"bf16x2", {bf16, false, 2}},
                                                                   {"e4m3x2", {f8e4m3, false, 2}},
                                                                   {"e5m2x2", {f8e5m2, false, 2}}};
  const auto found = types.find(name);
  return found == types.end() ? nullptr : &found->second;
}

// The assembly sees `pack` neighbouring lanes at once. Those narrower than 32 bits share registers.
size_t lanes_per_register(const Type& type, size_t pack) {
  return std::clamp<size_t>(4 / std::max(1, type.width()), 1, pack);
}

Operands inline_assembly(Decoder& d, const Operation& op) {
  d.require(op.types.size() >= op.results.size(), "its types are missing");
  const Operands inputs = d.values(op.operands);
  const std::vector<Type> outputs(op.types.end() - std::ssize(op.results), op.types.end());
  const auto pack = static_cast<uint32_t>(op.integer("packed_element"));
  const int pack_bits = std::countr_zero(pack);
  const int bits = outputs.empty() ? 0 : outputs.front().bits();
  if (!std::has_single_bit(pack) || pack_bits > std::min(bits, 6)) d.unsupported("this pack");
  const auto name = [](size_t number) { return "$" + std::to_string(number); };

  PtxDecoder ptx(d);
  size_t number = 0;
  // A statement that only has an effect leaves its result unwritten.
  for (const Type& type : outputs) {
    if (type.is_pointer()) d.unsupported("a pointer as a result");
    for (size_t i = 0; i < pack; i += lanes_per_register(type, pack)) ptx.set(name(number++), ptx.integer(0));
  }
  BitMap map(bits - pack_bits);
  std::iota(map.begin(), map.end(), pack_bits);
  for (const Operand& input : inputs) {
    d.require(input.type.bits() == bits, "its operands differ in size");
    Operands parts;
    for (uint32_t i = 0; i < pack; ++i) {
      parts.push_back(d.remap(input, {bits - pack_bits}, map, i));
      if (parts.size() < lanes_per_register(input.type, pack)) continue;
      // A pointer in a register is not an address, so only a statement that ignores it can be decoded.
      if (!input.type.is_pointer()) ptx.set(name(number), ptx.join(parts));
      ++number;
      parts.clear();
    }
  }

  for (const PtxStatement& statement : parse_ptx(op.word(0))) ptx.run(statement);

  Operands results;
  number = 0;
  for (const Type& type : outputs) {
    Operands parts;
    while (parts.size() < pack) {
      const size_t count = lanes_per_register(type, pack);
      const Operand whole = ptx.get(name(number++), integer_of_width(type.width() * static_cast<int>(count)));
      for (const Operand& part : ptx.split(whole, type.scalar, count)) parts.push_back(part.shaped({bits - pack_bits}));
    }
    results.push_back(d.interleave_all(std::move(parts)).shaped(type.shape));
  }
  return results;
}

}  // namespace

Operand PtxDecoder::bits_of(const Operand& value) {
  return value.type.is_float() ? value.as(integer_of_width(value.type.width())) : value;
}

void PtxDecoder::unsupported() const {
  std::string name = statement_->opcode;
  for (const std::string& modifier : statement_->modifiers) name += "." + modifier;
  d.unsupported(name.substr(0, 60));
}

void PtxDecoder::run(const PtxStatement& statement) {
  statement_ = &statement;
  modifiers_.clear();
  types_.clear();
  for (const std::string& modifier : statement.modifiers) {
    const PtxType* type = type_named(modifier);
    type != nullptr ? types_.push_back(*type) : modifiers_.push_back(modifier);
  }
  decode_instruction(*this);
  if (!modifiers_.empty()) unsupported();
}

bool PtxDecoder::take(std::string_view modifier) { return std::erase(modifiers_, modifier) > 0; }

PtxType PtxDecoder::type(size_t index) const {
  if (index >= types_.size()) unsupported();
  return types_[index];
}

const std::vector<std::string>& PtxDecoder::names(size_t operand) const {
  if (operand >= statement_->operands.size() || statement_->operands[operand].empty()) unsupported();
  return statement_->operands[operand];
}

Operand PtxDecoder::literal(const std::string& text, Scalar scalar) {
  const bool negative = text.starts_with('-');
  std::string_view digits = std::string_view(text).substr(negative ? 1 : 0);
  const char mark = digits.size() > 2 && digits[0] == '0' ? static_cast<char>(digits[1] | ' ') : '\0';
  const bool is_hex = mark == 'x' || mark == 'f' || mark == 'd';
  digits.remove_prefix(is_hex || mark == 'b' ? 2 : 0);
  digits.remove_suffix(digits.ends_with('U') ? 1 : 0);
  const char* end = std::to_address(digits.end());
  const char* begin = end - digits.size();
  uint64_t bits = 0;
  if (is_float(scalar) && !is_hex) {
    double number = 0;
    if (digits.empty() || std::from_chars(begin, end, number).ptr != end) d.unsupported(text.substr(0, 40));
    return d.convert(integer(std::bit_cast<uint64_t>(negative ? -number : number)).as(Scalar::f64), scalar);
  }
  const int base = is_hex ? 16 : mark == 'b' ? 2 : digits.starts_with('0') ? 8 : 10;
  if (digits.empty() || std::from_chars(begin, end, bits, base).ptr != end) d.unsupported(text.substr(0, 40));
  if (is_float(scalar) && mark != 'x') {
    if (negative) d.unsupported(text.substr(0, 40));
    return d.convert(d.constant({mark == 'f' ? Scalar::f32 : Scalar::f64, 0, {}}, bits), scalar);
  }
  return d.constant({scalar, 0, {}}, scalar == Scalar::i1 ? bits & 1 : negative ? -bits : bits);
}

Operand PtxDecoder::get(const std::string& name, Scalar scalar) {
  const bool negated = scalar == Scalar::i1 && name.starts_with('!');
  Operand value;
  if (const auto found = registers_.find(name.substr(negated ? 1 : 0)); found != registers_.end()) {
    value = found->second;
  } else if (name == "%smid") {
    const Operand program = d.compute({.op = Op::program_id}, {Scalar::i32, 0, {}}, {});
    value = compute("remui", {wide(program), integer(kDefaultTarget.multiprocessors)});
  } else {
    return literal(name, scalar);
  }
  value = d.resize(value, is_float(scalar) ? integer_of_width(width_of(scalar)) : scalar, true).as(scalar);
  return negated ? compute("xori", {value, d.constant({Scalar::i1, 0, {}}, 1)}) : value;
}

Operand PtxDecoder::read(size_t operand, Scalar scalar) {
  const std::vector<std::string>& all = names(operand);
  if (all.size() == 1) return get(all.front(), scalar);
  Operands parts;
  for (const std::string& name : all) {
    parts.push_back(get(name, integer_of_width(width_of(scalar) / static_cast<int>(all.size()))));
  }
  const Operand whole = join(parts);
  if (whole.type.width() != width_of(scalar)) unsupported();
  return whole.as(scalar);
}

Operands PtxDecoder::read_parts(size_t operand, const PtxType& type) {
  if (type.count == 1) return {read(operand, type.scalar)};
  return split(read(operand, integer_of_width(width_of(type.scalar) * type.count)), type.scalar, type.count);
}

Operands PtxDecoder::split(const Operand& whole, Scalar part, size_t count) {
  const Scalar bits = is_float(part) ? integer_of_width(width_of(part)) : part;
  Operands parts;
  for (size_t i = 0; i < count; ++i) {
    const Operand low =
        i == 0 ? bits_of(whole) : compute("shrui", {wide(bits_of(whole)), integer(8 * i * width_of(part))});
    parts.push_back(d.resize(low, bits, true).as(part));
  }
  return parts;
}

Operand PtxDecoder::join(const Operands& parts) {
  if (parts.size() == 1) return parts.front();
  const int width = parts.front().type.width();
  Operand whole = integer(0);
  for (size_t i = 0; i < parts.size(); ++i) {
    whole = compute("ori", {whole, compute("shli", {wide(bits_of(parts[i])), integer(8 * i * width)})});
  }
  return d.resize(whole, integer_of_width(width * static_cast<int>(parts.size())), true);
}

void PtxDecoder::write(const std::string& name, const Operand& value) {
  if (name.find('|') != std::string::npos) unsupported();
  const Operand bits = bits_of(value);
  if (statement_->guard.empty() || !registers_.contains(name)) return set(name, bits);
  set(name, d.lanes("select", bits.type.scalar, {get(statement_->guard, Scalar::i1), bits, get(name, bits.type.scalar)},
                    {.op = Op::select, .shield = Shield::unselected}));
}

void PtxDecoder::write(const Operand& value) {
  const std::vector<std::string>& all = names(0);
  if (all.size() == 1) return write(all.front(), value);
  const Operands parts = split(value, integer_of_width(value.type.width() / static_cast<int>(all.size())), all.size());
  for (size_t i = 0; i < all.size(); ++i) write(all[i], parts[i]);
}

void add_assembly_rules(Rules& rules) { rules["tt.elementwise_inline_asm"] = {inline_assembly}; }

}  // namespace kettlecorn::executor
