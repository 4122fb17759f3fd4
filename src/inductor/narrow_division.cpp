#include "inductor/narrow_division.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <set>
#include <string>

#include "inductor/dead_code.hpp"

namespace kettlecorn::inductor {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

using Names = std::set<std::string>;

// A program's id, an argument and a loaded value may be anything.
bool has_known_range(const Node& value, const Names& known) {
  if (value.is(Kind::name)) return known.contains(value.text());
  if (value.is(Kind::call)) return syntax::dotted_name(*value.child(Field::func)) == "tl.arange";
  if (value.is(Kind::subscript)) return has_known_range(*value.child(Field::value), known);
  if (!value.is(Kind::bin_op) && !value.is(Kind::unary_op)) return value.is(Kind::integer);
  const std::vector<const Node*> operands = value.children();
  if (value.text() == "%" && operands.back()->is(Kind::integer)) return true;
  return std::ranges::all_of(operands, [&](const Node* operand) { return has_known_range(*operand, known); });
}

bool is_narrow_division(const Node& node, const Names& known) {
  if (!node.is(Kind::bin_op, "%") && !node.is(Kind::bin_op, "//")) return false;
  const std::vector<const Node*> operands = node.children();
  return operands.back()->is(Kind::integer) &&
         !std::has_single_bit(std::strtoull(operands.back()->text().c_str(), nullptr, 10)) &&
         has_known_range(*operands.front(), known);
}

}  // namespace

bool has_narrow_division(const Node& function) {
  Names known;
  for (const Node& node : function.walk()) {
    if (is_narrow_division(node, known)) return true;
    if (node.is(Kind::for_stmt)) known.insert(node.child(Field::target)->text());
    const Node* target = node.is(Kind::assign) ? assigned_name(node) : nullptr;
    if (target != nullptr && has_known_range(*node.child(Field::value), known)) known.insert(target->text());
  }
  return false;
}

}  // namespace kettlecorn::inductor
