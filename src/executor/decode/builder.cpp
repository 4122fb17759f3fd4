#include "executor/decode/builder.hpp"

#include <algorithm>

#include "executor/lanes/dispatch.hpp"

namespace kettlecorn::executor {
namespace {

constexpr size_t kMaxInstructions = size_t{1} << 20;

}  // namespace

Builder::Builder(const Routines& routines) {
  program_.routines = &routines;
  program_.lines.emplace_back();
}

void Builder::locate(const Operation& op) {
  current_ = &op;
  const SourceLine& last = program_.lines.back();
  if (op.where.line != 0 && (op.where.line != last.line || op.where.file != last.file)) {
    program_.lines.push_back(op.where);
  }
}

void Builder::unsupported(const std::string& detail) const {
  const std::string name = current_ == nullptr ? "a parameter" : current_->name;
  throw Unsupported(detail.empty() ? name : name + " (" + detail + ")", program_.lines.back());
}

void Builder::require(bool condition, std::string_view problem) const {
  if (!condition) throw InvalidKernel((current_ == nullptr ? "" : current_->name + ": ") + std::string(problem));
}

Operand Builder::variable(const Type& type) {
  if (type.is(Scalar::other)) unsupported(std::string(name_of(type.scalar)));
  require(type.bits() <= kMaxBits, "a block has more than 2^20 elements");
  program_.registers.push_back({static_cast<uint8_t>(type.width()), static_cast<uint8_t>(type.bits())});
  program_.widest = std::max(program_.widest, type.bits());
  invariant_.push_back(false);
  return {static_cast<Register>(program_.registers.size() - 1), type};
}

Operand Builder::parameter(const Type& type) {
  require(type.shape.empty(), "a kernel's parameter is a block");
  Operand operand = variable(type);
  invariant_.back() = true;
  return operand;
}

void Builder::complete(Instruction& instruction, const Operands& operands) {
  if (program_.prologue.size() + program_.body.size() > kMaxInstructions) unsupported("the kernel is too long");
  require(operands.size() <= kMaxOperands, "too many operands");
  instruction.line = static_cast<uint32_t>(program_.lines.size() - 1);
  for (const Operand& operand : operands) {
    instruction.in[instruction.arity++] = operand.id;
    program_.widest = std::max(program_.widest, operand.type.bits());
  }
}

Operand Builder::compute(Instruction instruction, const Type& result, const Operands& operands) {
  Operand out = variable(result);
  instruction.out = out.id;
  instruction.bits = static_cast<uint8_t>(result.bits());
  complete(instruction, operands);
  invariant_.back() = instruction.op != Op::program_id &&
                      std::ranges::all_of(operands, [&](const Operand& operand) { return invariant_[operand.id]; });
  (invariant_.back() ? program_.prologue : program_.body).push_back(instruction);
  return out;
}

size_t Builder::append(Instruction instruction, const Operands& operands) {
  complete(instruction, operands);
  program_.body.push_back(instruction);
  return position() - 1;
}

int64_t Builder::add_message(Message message) {
  program_.messages.push_back(std::move(message));
  return std::ssize(program_.messages) - 1;
}

Operand Builder::constant(const Type& type, uint64_t bits) {
  return compute({.op = Op::constant, .number = static_cast<int64_t>(bits)}, type.shaped({}), {}).shaped(type.shape);
}

LaneFunction Builder::find(std::string_view name, Scalar result, const Operands& operands) const {
  std::vector<int> widths;
  for (const Operand& operand : operands) widths.push_back(operand.type.width());
  return find_lanes(*program_.routines, name, width_of(result), widths);
}

bool Builder::has_lanes(std::string_view name, Scalar result, const Operands& operands) const {
  return find(name, result, operands) != nullptr;
}

std::vector<int> Builder::common_shape(const Operands& operands) const {
  Type common;
  for (const Operand& operand : operands) {
    if (operand.type.shape.empty()) continue;
    require(common.shape.empty() || common.bits() == operand.type.bits(), "its operands differ in size");
    if (common.shape.empty()) common.shape = operand.type.shape;
  }
  return common.shape;
}

Operand Builder::lanes(std::string_view name, Scalar result, const Operands& operands, Instruction how) {
  require(!operands.empty(), "too few operands");
  how.lanes = find(name, result, operands);
  if (how.lanes == nullptr) unsupported(std::string(name) + " on " + std::string(name_of(operands[0].type.scalar)));
  const Type type{result, 0, common_shape(operands)};
  if (!std::ranges::all_of(operands, [&](const Operand& operand) { return is_uniform(operand); })) {
    return compute(how, type, operands);
  }
  if (how.op != Op::rounded) how.op = Op::scalar;
  return compute(how, type.shaped({}), operands).shaped(type.shape);
}

Operand Builder::remap(const Operand& source, std::vector<int> shape, const BitMap& map, uint32_t set_bits) {
  Operand renamed = source.shaped(std::move(shape));
  require(map.size() <= kMaxBits && std::ssize(map) == renamed.type.bits(), "its shapes do not fit");
  Instruction instruction{.op = Op::remap, .number = set_bits};
  bool identity = renamed.type.bits() == source.type.bits();
  for (int b = 0; b < std::ssize(map); ++b) {
    instruction.bit_map[b] = static_cast<int8_t>(map[b]);
    identity &= map[b] == b;
  }
  return identity || is_uniform(source) ? renamed : compute(instruction, renamed.type, {source});
}

Operand Builder::half(const Operand& source, int bit, bool upper) {
  const int bits = source.type.bits();
  require(bit < bits, "its shapes do not fit");
  BitMap map;
  for (int b = 0; b < bits; ++b) {
    if (b != bit) map.push_back(b);
  }
  return remap(source, {bits - 1}, map, upper ? 1U << bit : 0);
}

Operand Builder::interleave(const Operand& lower, const Operand& upper, int bit) {
  require(lower.type.bits() == upper.type.bits() && lower.type.width() == upper.type.width(), "its operands differ");
  return compute({.op = Op::interleave, .axis = {static_cast<uint8_t>(bit), 1}},
                 lower.type.shaped({lower.type.bits() + 1}), {lower, upper});
}

Operand Builder::interleave_all(Operands parts) {
  for (int bit = 0; parts.size() > 1; ++bit) {
    for (size_t i = 0; i < parts.size() / 2; ++i) parts[i] = interleave(parts[2 * i], parts[2 * i + 1], bit);
    parts.resize(parts.size() / 2);
  }
  return parts.front();
}

void Builder::assign(Operands& targets, Operands values) {
  if (targets.empty()) {
    for (const Operand& value : values) targets.push_back(variable(value.type));
  }
  require(targets.size() == values.size(), "it passes on the wrong number of values");
  const auto move = [&](const Operand& to, const Operand& from) {
    require(to.type.width() == from.type.width() && to.type.bits() == from.type.bits(), "a value changes its type");
    if (to.id != from.id) append({.op = Op::move, .bits = static_cast<uint8_t>(to.type.bits()), .out = to.id}, {from});
  };
  for (size_t i = 0; i < values.size(); ++i) {
    const auto overwritten = std::ranges::find(targets, values[i].id, &Operand::id);
    if (overwritten - targets.begin() >= static_cast<ptrdiff_t>(i)) continue;
    const Operand saved = variable(values[i].type);
    move(saved, values[i]);
    values[i] = saved;
  }
  for (size_t i = 0; i < values.size(); ++i) move(targets[i], values[i]);
}

Operand Builder::resize(const Operand& value, Scalar to, bool is_unsigned) {
  if (value.type.is(to)) return value;
  if (value.type.is(Scalar::i1) && !is_unsigned) {
    const Operand bit = resize(value, Scalar::i64, true);
    return resize(lanes("subi", Scalar::i64, {constant(bit.type, 0), bit}), to, false);
  }
  if (to == Scalar::i1) {
    const Operand low = resize(value.type.width() == 1 ? value.as(Scalar::i8) : value, Scalar::i8, true);
    return lanes("andi", to, {low, constant(low.type, 1)});
  }
  if (value.type.width() == width_of(to)) return value.as(to);
  const std::string_view name = width_of(to) < value.type.width() ? "trunci" : is_unsigned ? "extui" : "extsi";
  return lanes(name, to, {value}, {.op = Op::resize, .flag = is_unsigned});
}

// Every conversion passes through float32.
Operand Builder::convert(const Operand& value, Scalar to, bool towards_zero) {
  const Scalar from = value.type.scalar;
  if (value.type.is(to)) return value;
  const std::string mode = towards_zero && width_of(to) < value.type.width() ? " rtz" : "";
  Operand single = value;
  if (from == Scalar::f64) {
    single = lanes("from f64" + (mode.empty() && to != Scalar::f32 ? " odd" : mode), Scalar::f32, {value});
  } else if (from != Scalar::f32) {
    single = lanes("from " + std::string(name_of(from)), Scalar::f32, {value});
  }
  return to == Scalar::f32 ? single : lanes("to " + std::string(name_of(to)) + mode, to, {single});
}

}  // namespace kettlecorn::executor
