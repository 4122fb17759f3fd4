#include <algorithm>

#include "executor/decode/ptx_decoder.hpp"

// The PTX instructions that work on registers alone, and those that only order a program's work.
namespace kettlecorn::executor {
namespace {

struct Arithmetic {
  std::string_view opcode;
  size_t arity;
  std::string_view on_floats, on_signed, on_unsigned;  // lane functions
};

constexpr std::array<Arithmetic, 28> kArithmetic{{
    {"add", 2, "addf", "addi", "addi"},
    {"sub", 2, "subf", "subi", "subi"},
    {"mul", 2, "mulf", "muli", "muli"},
    {"mad", 3, "fma", "muli", "muli"},
    {"fma", 3, "fma"},
    {"div", 2, "divf", "divsi", "divui"},
    {"rem", 2, "", "remsi", "remui"},
    {"min", 2, "minnumf", "minsi", "minui"},
    {"max", 2, "maxnumf", "maxsi", "maxui"},
    {"abs", 1, "absf", "absi"},
    {"neg", 1, "negf", "subi"},
    {"not", 1, "", "", "xori"},
    {"and", 2, "", "andi", "andi"},
    {"or", 2, "", "ori", "ori"},
    {"xor", 2, "", "xori", "xori"},
    {"shl", 2, "", "shli", "shli"},
    {"shr", 2, "", "shrsi", "shrui"},
    {"popc", 1, "", "", "popc"},
    {"clz", 1, "", "", "clz"},
    {"brev", 1, "", "", "brev"},
    {"sqrt", 1, "sqrt"},
    {"rsqrt", 1, "rsqrt"},
    {"rcp", 1, "rcp"},
    {"ex2", 1, "exp2"},
    {"lg2", 1, "log2"},
    {"sin", 1, "sin"},
    {"cos", 1, "cos"},
    {"tanh", 1, "tanh"},
}};

Operand at_least_single(PtxDecoder& p, const Operand& value) {
  return value.type.width() < 4 ? p.d.convert(value, Scalar::f32) : value;
}

// The approximate forms are computed exactly, and subnormals are kept.
void take_float_modes(PtxDecoder& p) {
  for (const std::string_view mode : {"rn", "approx", "full", "ftz"}) p.take(mode);
}

void float_arithmetic(PtxDecoder& p, const Arithmetic& rule) {
  take_float_modes(p);
  const bool saturates = p.take("sat");
  const PtxType type = p.type();
  Operands results;
  for (int part = 0; part < type.count; ++part) {
    Operands operands;
    for (size_t i = 1; i <= rule.arity; ++i) operands.push_back(at_least_single(p, p.read_parts(i, type)[part]));
    const Operand result = p.compute(rule.on_floats, operands);
    results.push_back(p.d.convert(saturates ? p.compute("saturate", {result}) : result, type.scalar));
  }
  p.write(p.join(results));
}

// It is done in 64 bits, which hold the whole product of any narrower type.
void integer_arithmetic(PtxDecoder& p, const Arithmetic& rule, std::string_view function) {
  const PtxType type = p.type();
  const std::string_view opcode = rule.opcode;
  if (opcode == "brev") return p.write(p.compute(function, {p.read(1, type.scalar)}));
  if (opcode == "popc" || opcode == "clz") return p.write(p.d.lanes(function, Scalar::i32, {p.read(1, type.scalar)}));
  const auto operand = [&](size_t i, Scalar scalar) { return p.wide(p.read(i, scalar), type.is_signed); };
  const int width = width_of(type.scalar);
  Operands operands{operand(1, type.scalar)};
  if (opcode == "neg") operands.insert(operands.begin(), p.integer(0));
  if (opcode == "not") operands.push_back(p.integer(~uint64_t{0}));
  if (rule.arity > 1) operands.push_back(operand(2, opcode.starts_with("sh") ? Scalar::i32 : type.scalar));
  Operand result = p.compute(function, operands);
  Scalar scalar = type.scalar;
  if (function == "muli" && !p.take("lo") && width < 8) {
    if (p.take("hi")) result = p.compute("shrui", {result, p.integer(uint64_t{8} * width)});
    if (p.take("wide")) scalar = integer_of_width(2 * width);
  }
  if (opcode == "mad") result = p.compute("addi", {result, operand(3, scalar)});
  p.write(p.d.resize(result, scalar, true));
}

void compare(PtxDecoder& p) {
  const PtxType type = p.type();
  if (type.count != 1) p.unsupported();
  const bool floats = is_float(type.scalar);
  const auto operand = [&](size_t i) {
    return floats ? at_least_single(p, p.read(i, type.scalar)) : p.wide(p.read(i, type.scalar), type.is_signed);
  };
  const std::string ordered = floats ? "f.o" : type.is_signed ? "s" : "u";
  const auto test = [&](const std::string& function, size_t first, size_t second) {
    p.write(p.d.lanes(function, Scalar::i1, {operand(first), operand(second)}));
  };
  take_float_modes(p);
  if (p.take("eq")) return test(floats ? "f.oeq" : "eq", 1, 2);
  if (p.take("ne")) return test(floats ? "f.one" : "ne", 1, 2);
  if (p.take("lt")) return test(ordered + "lt", 1, 2);
  if (p.take("le")) return test(ordered + "le", 1, 2);
  if (p.take("gt")) return test(ordered + "lt", 2, 1);
  if (p.take("ge")) return test(ordered + "le", 2, 1);
  p.unsupported();
}

void choose(PtxDecoder& p) {
  const Scalar scalar = p.type().scalar;
  p.write(p.d.lanes("select", scalar, {p.read(3, Scalar::i1), p.read(1, scalar), p.read(2, scalar)},
                    {.op = Op::select, .shield = Shield::unselected}));
}

Operand word(PtxDecoder& p, uint32_t bits) { return p.d.constant({Scalar::i32, 0, {}}, bits); }

// Takes the bits of `one` where `which` is set, and those of `zero` elsewhere.
Operand blend(PtxDecoder& p, const Operand& which, const Operand& one, const Operand& zero) {
  return p.compute("xori", {zero, p.compute("andi", {which, p.compute("xori", {one, zero})})});
}

// Bit 4a + 2b + c of the last operand is the result for the bits a, b and c.
void look_up_bits(PtxDecoder& p) {
  Operands table;
  for (uint32_t i = 0; i < 8; ++i) {
    const Operand highest = p.compute("shli", {p.read(4, Scalar::i32), word(p, 31 - i)});
    table.push_back(p.compute("shrsi", {highest, word(p, 31)}));
  }
  for (size_t operand = 3; operand > 0; --operand) {
    for (size_t i = 0; i < table.size() / 2; ++i) {
      table[i] = blend(p, p.read(operand, Scalar::i32), table[2 * i + 1], table[2 * i]);
    }
    table.resize(table.size() / 2);
  }
  p.write(table.front());
}

// The high bit of a selector asks for the sign of the chosen byte, eight times.
void permute_bytes(PtxDecoder& p) {
  const Operand selectors = p.read(3, Scalar::i32);
  const Operand bytes = p.compute("byte_perm", {p.read(1, Scalar::i32), p.read(2, Scalar::i32), selectors});
  const Operand high = p.compute("andi", {p.compute("shrui", {bytes, word(p, 7)}), word(p, 0x01010101)});
  const Operand wanted =
      p.compute("byte_perm", {word(p, 0), word(p, ~0U), p.compute("shrui", {selectors, word(p, 1)})});
  p.write(blend(p, wanted, p.compute("muli", {high, word(p, 0xFF)}), bytes));
}

void funnel_shift(PtxDecoder& p) {
  const Operand both = p.join({p.read(1, Scalar::i32), p.read(2, Scalar::i32)});
  const bool clamps = p.take("clamp");
  p.take("wrap");
  const Operand count =
      p.compute(clamps ? "minui" : "andi", {p.wide(p.read(3, Scalar::i32)), p.integer(clamps ? 32 : 31)});
  const bool left = p.take("l");
  p.take("r");
  p.write(p.split(p.compute(left ? "shli" : "shrui", {both, count}), Scalar::i32, 2)[left ? 1 : 0]);
}

void extract_field(PtxDecoder& p) {
  const PtxType type = p.type();
  const std::string_view shift = type.is_signed ? "shrsi" : "shrui";
  const Operand value = p.wide(p.read(1, type.scalar), type.is_signed);
  const Operand low = p.compute(shift, {value, p.wide(p.read(2, Scalar::i8))});
  const Operand length = p.compute("minui", {p.wide(p.read(3, Scalar::i8)), p.integer(64)});
  const Operand spare = p.compute("subi", {p.integer(64), length});
  p.write(p.d.resize(p.compute(shift, {p.compute("shli", {low, spare}), spare}), type.scalar, true));
}

void round_to_tf32(PtxDecoder& p) {
  if (!p.take("rna")) p.unsupported();
  const Operand raised = p.compute("addi", {p.read(1, Scalar::i32), word(p, 0x1000)});
  p.write(p.compute("andi", {raised, word(p, 0xFFFFE000)}));
}

Operand converted(PtxDecoder& p, const Operand& value, std::string_view to_integer, bool towards_zero) {
  const PtxType to = p.type(0);
  const PtxType from = p.type(1);
  if (!is_float(from.scalar)) {
    const Operand wide = p.wide(value, from.is_signed);
    if (!is_float(to.scalar)) return p.wide(p.d.resize(wide, to.scalar, true), to.is_signed);
    if (towards_zero) p.unsupported();
    return p.d.convert(p.d.lanes(from.is_signed ? "sitofp" : "uitofp", Scalar::f64, {wide}), to.scalar);
  }
  const Operand whole = to_integer.empty() ? value : p.compute(to_integer, {at_least_single(p, value)});
  if (is_float(to.scalar)) return p.d.convert(whole, to.scalar, towards_zero);
  return p.d.lanes(to.is_signed ? "fptosi" : "fptoui", to.scalar, {whole});
}

void convert(PtxDecoder& p) {
  if (p.take("tf32")) return round_to_tf32(p);
  take_float_modes(p);
  if (width_of(p.type(0).scalar) == 1) p.take("satfinite");
  const bool towards_zero = p.take("rz");
  std::string_view to_integer;
  for (const auto& [mode, function] : {std::pair{"rni", "rint"}, {"rzi", "trunc"}, {"rmi", "floor"}, {"rpi", "ceil"}}) {
    if (p.take(mode)) to_integer = function;
  }
  // Of two sources the first fills the upper half.
  const PtxType from = p.type(1);
  Operands parts =
      p.type(0).count > from.count ? Operands{p.read(2, from.scalar), p.read(1, from.scalar)} : p.read_parts(1, from);
  for (Operand& part : parts) part = converted(p, part, to_integer, towards_zero);
  p.write(p.join(parts));
}

void control_dependents(PtxDecoder& p) {
  if (p.take("wait")) p.d.append({.op = Op::wait_for_launch});
  if (p.take("launch_dependents")) p.d.program().releases_dependents = true;
}

void take_all(PtxDecoder& p) {
  for (const std::string& modifier : p.statement().modifiers) p.take(modifier);
}

void barrier(PtxDecoder& p) {
  for (const std::string_view modifier : {"sync", "cta", "aligned"}) p.take(modifier);
  p.d.append({.op = Op::barrier});
}

void move(PtxDecoder& p) { p.write(p.read(1, p.type().scalar)); }

}  // namespace

void decode_instruction(PtxDecoder& p) {
  // Here a store is seen at once, and waiting or fetching early changes nothing.
  static const std::unordered_map<std::string_view, void (*)(PtxDecoder&)> rules{
      {"mov", move},         {"cvt", convert},        {"setp", compare},
      {"selp", choose},      {"lop3", look_up_bits},  {"prmt", permute_bytes},
      {"shf", funnel_shift}, {"bfe", extract_field},  {"griddepcontrol", control_dependents},
      {"bar", barrier},      {"barrier", barrier},    {"fence", take_all},
      {"membar", take_all},  {"nanosleep", take_all}, {"prefetch", take_all}};
  const std::string& opcode = p.statement().opcode;
  if (const auto rule = rules.find(opcode); rule != rules.end()) return rule->second(p);
  const auto* rule = std::ranges::find(kArithmetic, opcode, &Arithmetic::opcode);
  if (rule == kArithmetic.end()) p.unsupported();
  const PtxType type = p.type();
  const std::string_view function = is_float(type.scalar) ? rule->on_floats
                                    : type.is_signed      ? rule->on_signed
                                                          : rule->on_unsigned;
  if (function.empty()) p.unsupported();
  is_float(type.scalar) ? float_arithmetic(p, *rule) : integer_arithmetic(p, *rule, function);
}

}  // namespace kettlecorn::executor
