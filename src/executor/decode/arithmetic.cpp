#include <bit>
#include <charconv>

#include "executor/decode/decoder.hpp"

namespace kettlecorn::executor {
namespace {

struct IntegerRule {
  std::string_view name;
  Op op = Op::lanes;
  bool is_unsigned = false;
  Shield shield = Shield::none;
};

constexpr std::array<IntegerRule, 19> kIntegerRules{{
    {"arith.addi", Op::add},
    {"arith.subi", Op::subtract},
    {"arith.muli", Op::multiply, false, Shield::zero},
    {"arith.divsi", Op::divide},
    {"arith.remsi", Op::remainder},
    {"arith.divui", Op::divide, true},
    {"arith.remui", Op::remainder, true},
    {"arith.shli", Op::shift_left, true},
    {"arith.shrsi"},
    {"arith.shrui", Op::lanes, true},
    {"arith.minsi"},
    {"arith.maxsi"},
    {"arith.minui", Op::lanes, true},
    {"arith.maxui", Op::lanes, true},
    {"arith.andi", Op::conjunction, true, Shield::zero},
    {"arith.ori", Op::disjunction, true, Shield::one},
    {"arith.xori", Op::lanes, true},
    {"math.absi"},
    {"tt.mulhiui", Op::lanes, true},
}};

// IR operation and lane function.
constexpr std::array<std::pair<std::string_view, std::string_view>, 25> kFloatRules{{
    {"arith.addf", "addf"},
    {"arith.subf", "subf"},
    {"arith.mulf", "mulf"},
    {"arith.divf", "divf"},
    {"arith.remf", "remf"},
    {"arith.negf", "negf"},
    {"arith.maxnumf", "maxnumf"},
    {"arith.minnumf", "minnumf"},
    {"arith.maximumf", "maximumf"},
    {"arith.minimumf", "minimumf"},
    {"math.absf", "absf"},
    {"math.ceil", "ceil"},
    {"math.floor", "floor"},
    {"math.cos", "cos"},
    {"math.sin", "sin"},
    {"math.erf", "erf"},
    {"math.exp", "exp"},
    {"math.exp2", "exp2"},
    {"math.log", "log"},
    {"math.log2", "log2"},
    {"math.fma", "fma"},
    {"math.sqrt", "sqrt"},
    {"math.rsqrt", "rsqrt"},
    {"tt.precise_sqrt", "sqrt"},
    {"tt.precise_divf", "divf"},
}};

// Each predicate is one of a few lane functions, perhaps with its operands swapped or its result negated.
struct Predicate {
  std::string_view name, function;
  bool swapped = false, negated = false;
  Comparison kind = Comparison::equal;
};

constexpr std::array<Predicate, 10> kIntegerPredicates{{
    {"eq", "eq", false, false, Comparison::equal},
    {"ne", "ne", false, false, Comparison::unequal},
    {"slt", "slt", false, false, Comparison::less},
    {"sle", "sle", false, false, Comparison::at_most},
    {"sgt", "slt", true, false, Comparison::less},
    {"sge", "sle", true, false, Comparison::at_most},
    {"ult", "ult", false, false, Comparison::less},
    {"ule", "ule", false, false, Comparison::at_most},
    {"ugt", "ult", true, false, Comparison::less},
    {"uge", "ule", true, false, Comparison::at_most},
}};

constexpr std::array<Predicate, 14> kFloatPredicates{{
    {"oeq", "f.oeq"},
    {"une", "f.une"},
    {"one", "f.one"},
    {"ord", "f.ord"},
    {"olt", "f.olt"},
    {"ole", "f.ole"},
    {"ogt", "f.olt", true},
    {"oge", "f.ole", true},
    {"ueq", "f.one", false, true},
    {"uno", "f.ord", false, true},
    {"uge", "f.olt", false, true},
    {"ugt", "f.ole", false, true},
    {"ule", "f.olt", true, true},
    {"ult", "f.ole", true, true},
}};

template <size_t Size>
const Predicate& predicate_of(Decoder& d, const Operation& op, const std::array<Predicate, Size>& table) {
  for (const Predicate& predicate : table) {
    if (predicate.name == op.word(0)) return predicate;
  }
  d.unsupported(op.word(0));
}

// Narrow types are computed on in 32 bits.
Operands widened(Decoder& d, Operands operands, bool is_unsigned = false) {
  d.require(!operands.empty(), "too few operands");
  for (Operand& each : operands) {
    if (each.type.width() >= 4) continue;
    each = each.type.is_float() ? d.convert(each, Scalar::f32) : d.resize(each, Scalar::i32, is_unsigned);
  }
  return operands;
}

Operand integer_arithmetic(Decoder& d, const Operation& op, const IntegerRule& rule) {
  const std::string_view name = rule.name.substr(rule.name.find('.') + 1);
  const Scalar type = d.operand(op, 0).type.scalar;
  const bool logical = rule.op == Op::conjunction || rule.op == Op::disjunction;
  Instruction how{.op = logical && type != Scalar::i1 ? Op::lanes : rule.op, .shield = rule.shield};
  if (rule.shield == Shield::one && type != Scalar::i1) how.shield = Shield::none;
  if (d.has_lanes(name, type, d.values(op.operands))) return d.lanes(name, type, d.values(op.operands), how);
  return d.resize(d.lanes(name, Scalar::i32, widened(d, d.values(op.operands), rule.is_unsigned), how), type, true);
}

Operand float_arithmetic(Decoder& d, std::string_view name, const Operands& operands) {
  const Operands wide = widened(d, operands);
  return d.convert(d.lanes(name, wide[0].type.scalar, wide), operands[0].type.scalar);
}

Operands compare_integers(Decoder& d, const Operation& op) {
  const Predicate& predicate = predicate_of(d, op, kIntegerPredicates);
  const bool is_unsigned = predicate.name.front() == 'u';
  const Operands operands{d.operand(op, predicate.swapped ? 1 : 0), d.operand(op, predicate.swapped ? 0 : 1)};
  return {d.lanes(predicate.function, Scalar::i1, widened(d, operands, is_unsigned),
                  {.op = Op::compare, .flag = is_unsigned, .number = static_cast<int64_t>(predicate.kind)})};
}

Operands compare_floats(Decoder& d, const Operation& op) {
  const Predicate& predicate = predicate_of(d, op, kFloatPredicates);
  const Operands operands{d.operand(op, predicate.swapped ? 1 : 0), d.operand(op, predicate.swapped ? 0 : 1)};
  const Operand result = d.lanes(predicate.function, Scalar::i1, widened(d, operands));
  return {predicate.negated ? d.lanes("xori", Scalar::i1, {result, d.constant(result.type, 1)}) : result};
}

Operands select(Decoder& d, const Operation& op) {
  const Type& type = d.operand(op, 1).type;
  const Operand result = d.lanes("select", type.is_pointer() ? Scalar::i64 : type.scalar, d.values(op.operands),
                                 {.op = Op::select, .shield = Shield::unselected});
  return {{result.id, type.shaped(result.type.shape)}};
}

Operands clamp(Decoder& d, const Operation& op) {
  const bool keeps_nan = op.attribute("propagateNan") == "all";
  const Operand raised = float_arithmetic(d, keeps_nan ? "maximumf" : "maxnumf", {d.operand(op, 0), d.operand(op, 1)});
  return {float_arithmetic(d, keeps_nan ? "minimumf" : "minnumf", {raised, d.operand(op, 2)})};
}

template <class T, class... Base>
T parse_number(Decoder& d, std::string_view text, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  if (error != std::errc() || end != text.data() + text.size()) d.unsupported(std::string(text.substr(0, 40)));
  return value;
}

Operands constant(Decoder& d, const Operation& op) {
  const std::string_view text = op.word(0);
  const Type type = op.types.empty() ? Type{Scalar::i1, 0, {}} : op.last_type();
  if (text == "true" || text == "false") return {d.constant(type, text == "true" ? 1 : 0)};
  if (text.starts_with("0x")) return {d.constant(type, parse_number<uint64_t>(d, text.substr(2), 16))};
  if (type.is_float()) {
    const auto bits = std::bit_cast<uint64_t>(parse_number<double>(d, text));
    return {d.convert(d.constant(type.with(Scalar::f64), bits), type.scalar)};
  }
  const auto bits = static_cast<uint64_t>(parse_number<int64_t>(d, text));
  return {d.constant(type, type.is(Scalar::i1) ? bits & 1 : bits)};
}

Operand integer_to_float(Decoder& d, const Operation& op, bool is_unsigned) {
  const Scalar to = op.last_type().scalar;
  return d.convert(d.lanes(is_unsigned ? "uitofp" : "sitofp", to == Scalar::f64 ? to : Scalar::f32,
                           widened(d, {d.operand(op, 0)}, is_unsigned)),
                   to);
}

Operand float_to_integer(Decoder& d, const Operation& op, bool is_unsigned) {
  const Scalar to = op.last_type().scalar;
  const Operands wide = widened(d, {d.operand(op, 0)});
  return d.resize(d.lanes(is_unsigned ? "fptoui" : "fptosi", width_of(to) < 2 ? Scalar::i16 : to, wide), to, true);
}

Operands bitcast(Decoder& d, const Operation& op) {
  const Operand& from = d.operand(op, 0);
  d.require(from.type.width() == op.last_type().width(), "its types differ in width");
  return {{from.id, op.last_type().shaped(from.type.shape)}};
}

void add_casts(Rules& rules) {
  for (const bool is_unsigned : {false, true}) {
    rules[is_unsigned ? "arith.extui" : "arith.extsi"].decode = [=](Decoder& d, const Operation& op) -> Operands {
      return {d.resize(d.operand(op, 0), op.last_type().scalar, is_unsigned)};
    };
    rules[is_unsigned ? "arith.uitofp" : "arith.sitofp"].decode = [=](Decoder& d, const Operation& op) -> Operands {
      return {integer_to_float(d, op, is_unsigned)};
    };
    rules[is_unsigned ? "arith.fptoui" : "arith.fptosi"].decode = [=](Decoder& d, const Operation& op) -> Operands {
      return {float_to_integer(d, op, is_unsigned)};
    };
  }
  rules["arith.trunci"] = rules["arith.extui"];
  rules["arith.index_cast"] = rules["arith.extsi"];
  for (const std::string_view name : {"arith.extf", "arith.truncf", "tt.fp_to_fp"}) {
    rules[name].decode = [](Decoder& d, const Operation& op) -> Operands {
      return {d.convert(d.operand(op, 0), op.last_type().scalar, op.attribute("rounding") == "rtz")};
    };
  }
  rules["arith.bitcast"].decode = rules["tt.bitcast"].decode = bitcast;
}

}  // namespace

void add_arithmetic_rules(Rules& rules) {
  Rules lanewise{{"arith.constant", {constant}},
                 {"arith.cmpi", {compare_integers}},
                 {"arith.cmpf", {compare_floats}},
                 {"arith.select", {select}},
                 {"tt.clampf", {clamp}}};
  lanewise["ub.poison"].decode = [](Decoder& d, const Operation& op) -> Operands {
    return {d.constant(op.last_type(), 0)};
  };
  for (const IntegerRule& rule : kIntegerRules) {
    lanewise[rule.name].decode = [&rule](Decoder& d, const Operation& op) -> Operands {
      return {integer_arithmetic(d, op, rule)};
    };
  }
  for (const auto& rule : kFloatRules) {
    lanewise[rule.first].decode = [&rule](Decoder& d, const Operation& op) -> Operands {
      return {float_arithmetic(d, rule.second, d.values(op.operands))};
    };
  }
  add_casts(lanewise);
  for (auto& [name, rule] : lanewise) rules[name] = {std::move(rule.decode), true};
}

}  // namespace kettlecorn::executor
