#include "executor/decode/decoder.hpp"

// Pointers, memory, assertions and printing.
namespace kettlecorn::executor {
namespace {

Operand to_address(Decoder& d, const Operand& pointer) {
  d.require(pointer.type.is_pointer(), "its operand is not a pointer");
  return d.compute({.op = Op::adopt, .flag = true}, pointer.type.with(Scalar::i64), {pointer});
}

Operand to_pointer(Decoder& d, const Operand& address, const Type& type) {
  d.require(address.type.width() == 8 && type.is_pointer(), "it does not turn 64 bits into a pointer");
  d.program().adopts_addresses = true;
  return d.compute({.op = Op::adopt}, type.shaped(address.type.shape), {address});
}

const Operand& pointer_of(Decoder& d, const Operation& op) {
  const Operand& pointer = d.operand(op, 0);
  d.require(pointer.type.is_pointer(), "its first operand is not a pointer");
  if (pointer.type.pointee().is(Scalar::other)) d.unsupported("a pointer to this type");
  return pointer;
}

// An operand with one lane for each pointer, or `otherwise` in every lane if the operation has no such operand.
Operand lane_operand(Decoder& d, const Operation& op, size_t index, const Type& type, uint64_t otherwise = 0) {
  if (index >= op.operands.size()) return d.constant(type, otherwise);
  const Operand& operand = d.operand(op, index);
  d.require(operand.type.width() == type.width() && operand.type.bits() == type.bits(), "its operands do not fit");
  return operand.type.is_pointer() ? to_address(d, operand) : operand;
}

Operand mask_operand(Decoder& d, const Operation& op, size_t index) {
  Operand mask = lane_operand(d, op, index, d.operand(op, 0).type.with(Scalar::i1), 1);
  d.require(mask.type.is(Scalar::i1), "its mask is not boolean");
  return mask;
}

Operand access(Decoder& d, Instruction instruction, const Operands& operands) {
  const Type type = operands[0].type.pointee();
  const Operand result = d.variable(type.is_pointer() ? type.with(Scalar::i64) : type);
  instruction.out = result.id;
  instruction.bits = static_cast<uint8_t>(type.bits());
  d.append(instruction, operands);
  if (type.is(Scalar::i1))
    return d.lanes("ne", Scalar::i1, {d.resize(result, Scalar::i32, true), d.constant({Scalar::i32, 0, {}}, 0)});
  return type.is_pointer() ? to_pointer(d, result, type) : result;
}

Operands add_offset(Decoder& d, const Operation& op) {
  const Operand& pointer = pointer_of(d, op);
  Operand index = d.operand(op, 1);
  if (index.type.width() < 4) index = d.resize(index, Scalar::i32, false);
  const int size = pointer.type.pointee().width();
  const Operand sum =
      d.lanes("offset" + std::to_string(size), Scalar::i64, {pointer, index}, {.op = Op::offset, .number = size});
  return {{sum.id, pointer.type.shaped(sum.type.shape)}};
}

// A masked lane with no `other` reads as zero on NVIDIA's GPUs, and kernels rely on it.
Operands load(Decoder& d, const Operation& op) {
  const Operand& pointer = pointer_of(d, op);
  const bool is_volatile = op.attribute("isVolatile") == "true";
  d.program().communicates |= is_volatile;
  return {access(d, {.op = Op::load, .flag = is_volatile, .layout = d.layout_of(op)},
                 {pointer, mask_operand(d, op, 1), lane_operand(d, op, 2, pointer.type.pointee())})};
}

Operands store(Decoder& d, const Operation& op) {
  const Operand& pointer = pointer_of(d, op);
  op.operand(1);
  d.append({.op = Op::store, .bits = static_cast<uint8_t>(pointer.type.bits()), .layout = d.layout_of(op)},
           {pointer, mask_operand(d, op, 2), lane_operand(d, op, 1, pointer.type.pointee())});
  return {};
}

Operands atomic(Decoder& d, const Operation& op) {
  static const std::unordered_map<std::string_view, Atomic> kinds{
      {"and", Atomic::bit_and}, {"or", Atomic::bit_or},      {"xor", Atomic::bit_xor}, {"add", Atomic::add},
      {"max", Atomic::max},     {"fadd", Atomic::float_add}, {"min", Atomic::min},     {"umax", Atomic::umax},
      {"umin", Atomic::umin},   {"exch", Atomic::exchange}};
  const Operand& pointer = pointer_of(d, op);
  const Type type = pointer.type.pointee();
  d.program().communicates = true;
  Instruction instruction{.op = Op::atomic, .element = type.scalar};
  if (op.name == "tt.atomic_cas") {
    instruction.number = static_cast<int64_t>(Atomic::compare_exchange);
    return {access(d, instruction,
                   {pointer, mask_operand(d, op, 3), lane_operand(d, op, 2, type), lane_operand(d, op, 1, type)})};
  }
  const auto kind = kinds.find(op.word(0));
  if (kind == kinds.end()) d.unsupported(op.word(0));
  if (kind->second == Atomic::float_add && (!type.is_float() || type.width() == 1)) d.unsupported("fadd on this type");
  instruction.number = static_cast<int64_t>(kind->second);
  return {access(d, instruction, {pointer, mask_operand(d, op, 2), lane_operand(d, op, 1, type)})};
}

Operands assertion(Decoder& d, const Operation& op) {
  const Operand& condition = d.operand(op, 0);
  d.append({.op = Op::assertion, .number = d.add_message({op.word(0)})}, {d.resize(condition, Scalar::i1, true)});
  return {};
}

Operands print(Decoder& d, const Operation& op) {
  d.program().prints = true;
  const bool hex = op.attribute("hex") == "true";
  const std::vector<int> is_signed = op.integers("isSigned");
  if (op.operands.empty()) d.append({.op = Op::print, .number = d.add_message({op.word(0)})});
  for (size_t i = 0; i < op.operands.size(); ++i) {
    Operand value = d.operand(op, i);
    Message message{op.word(0), value.type.shape, i < is_signed.size() && is_signed[i] != 0, value.type.is_pointer()};
    if (op.operands.size() > 1) message.text += "(operand " + std::to_string(i) + ") ";
    if (message.is_pointer) value = to_address(d, value);
    if (value.type.is_float() && !hex) value = d.convert(value, Scalar::f64);
    d.append({.op = Op::print,
              .bits = static_cast<uint8_t>(value.type.bits()),
              .flag = hex,
              .number = d.add_message(std::move(message)),
              .element = value.type.scalar},
             {value});
  }
  return {};
}

}  // namespace

void add_effect_rules(Rules& rules) {
  rules.insert({{"tt.addptr", {add_offset, true}},
                {"tt.load", {load}},
                {"tt.store", {store}},
                {"tt.atomic_rmw", {atomic}},
                {"tt.atomic_cas", {atomic}},
                {"tt.assert", {assertion}},
                {"tt.print", {print}}});
  rules["tt.ptr_to_int"].decode = [](Decoder& d, const Operation& op) -> Operands {
    return {to_address(d, d.operand(op, 0))};
  };
  rules["tt.int_to_ptr"].decode = [](Decoder& d, const Operation& op) -> Operands {
    return {to_pointer(d, d.operand(op, 0), op.last_type())};
  };
  for (const std::string_view name : {"gpu.barrier", "ttg.barrier", "ttg.local_barrier"}) {
    rules[name].decode = [](Decoder& d, const Operation&) {
      d.append({.op = Op::barrier});
      return Operands();
    };
  }
}

}  // namespace kettlecorn::executor
