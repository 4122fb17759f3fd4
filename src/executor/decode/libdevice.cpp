#include <cfenv>

#include "executor/decode/decoder.hpp"

namespace kettlecorn::executor {
namespace {

// The lane function for a libdevice name that has lost its prefix and its suffixes. Most keep their names.
std::string_view lane_name(std::string_view name) {
  static const std::unordered_map<std::string_view, std::string_view> aliases = [] {
    std::unordered_map<std::string_view, std::string_view> table;
    const auto add = [&](std::string_view function, std::initializer_list<std::string_view> names) {
      for (const std::string_view each : names) table[each] = function;
    };
    add("absi", {"abs", "llabs"});
    add("absf", {"fabs"});
    add("addf", {"fadd", "dadd"});
    add("subf", {"fsub", "dsub"});
    add("mulf", {"fmul", "dmul"});
    add("divf", {"fdiv", "ddiv", "fdivide"});
    add("rcp", {"frcp", "drcp", "rcp64h"});
    add("sqrt", {"fsqrt", "dsqrt"});
    add("rsqrt", {"frsqrt"});
    add("isfinite", {"finite"});
    add("ldexp", {"scalbn"});
    add("mulhi", {"mul64hi"});
    add("mulhiui", {"umulhi", "umul64hi"});
    add("round to signed", {"llrint", "float2int", "float2ll", "double2int", "double2ll"});
    add("round to unsigned", {"float2uint", "float2ull", "double2uint", "double2ull"});
    add("sitofp", {"int2float", "ll2float", "int2double", "ll2double"});
    add("uitofp", {"uint2float", "ull2float", "uint2double", "ull2double"});
    add("from f64", {"double2float"});
    add("trunci", {"double2loint"});
    add("copy",
        {"float_as_int", "float_as_uint", "int_as_float", "uint_as_float", "double_as_longlong", "longlong_as_double"});
    return table;
  }();
  const auto found = aliases.find(name);
  return found == aliases.end() ? name : found->second;
}

constexpr std::array<std::pair<std::string_view, int>, 4> kRoundings{
    {{"_rn", FE_TONEAREST}, {"_rz", FE_TOWARDZERO}, {"_ru", FE_UPWARD}, {"_rd", FE_DOWNWARD}}};

Operands call_libdevice(Decoder& d, const Operation& op) {
  const std::string symbol(op.attribute("symbol"));
  std::string_view name = symbol;
  if (!name.starts_with("__nv_")) d.unsupported(symbol);
  name.remove_prefix(name.starts_with("__nv_fast_") ? 10 : 5);

  Instruction how{.op = Op::lanes};
  for (const auto& [suffix, mode] : kRoundings) {
    if (!name.ends_with(suffix)) continue;
    name.remove_suffix(suffix.size());
    if (mode != FE_TONEAREST) how = {.op = Op::rounded, .number = mode};
  }

  const Operands operands = d.values(op.operands);
  const Scalar result = op.last_type().scalar;
  for (const std::string_view type_suffix : {"", "f", "d", "ll"}) {
    if (!name.ends_with(type_suffix)) continue;
    const std::string_view function = lane_name(name.substr(0, name.size() - type_suffix.size()));
    if (d.has_lanes(function, result, operands)) return {d.lanes(function, result, operands, how)};
  }
  d.unsupported(symbol);
}

}  // namespace

void add_libdevice_rules(Rules& rules) { rules["tt.extern_elementwise"] = {call_libdevice, true}; }

}  // namespace kettlecorn::executor
