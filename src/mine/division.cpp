#include "mine/division.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

enum class Type : std::uint8_t { Integer, Other, Unknown };

constexpr int kMaxDepth = 4;

const Node& left_of(const Node& operation) {
  return *operation.child(operation.is(Kind::bin_op) ? Field::left : Field::target);
}
const Node& right_of(const Node& operation) {
  return *operation.child(operation.is(Kind::bin_op) ? Field::right : Field::value);
}

Type type_of(const Node& expression, int depth = 0);

Type type_of_operation(const Node& operation, int depth) {
  const Type left = type_of(left_of(operation), depth);
  const Type right = type_of(right_of(operation), depth);
  if (left == Type::Other || right == Type::Other) return Type::Other;
  return left == Type::Integer && right == Type::Integer && operation.text() != "**" ? Type::Integer : Type::Unknown;
}

// A module's own `shape` or `size` may be anything.
bool is_own_member(const Node& node) {
  const Node& member = node.is(Kind::call) ? *node.child(Field::func) : node;
  return member.is(Kind::attribute) && member.child(Field::value)->is(Kind::name, "self");
}

bool is_shape(const Node& node) {
  return (node.is(Kind::attribute, "shape") || callee_name(node) == "size") && !is_own_member(node);
}

Type type_of_call(const Node& call) {
  static const NameSet kIntegers = {"dim", "int", "len", "nelement", "numel", "size"};
  static const NameSet kOthers = {"double", "exp", "expand_as", "float", "log",       "matmul", "mean",
                                  "norm",   "pow", "sqrt",      "std",   "unsqueeze", "view"};
  if (is_own_member(call)) return Type::Unknown;
  const std::string name = syntax::dotted_name(*call.child(Field::func));
  if (kIntegers.contains(callee_name(call))) return Type::Integer;
  const bool is_builtin_power = name == "pow";
  const bool is_other = kOthers.contains(callee_name(call)) || name.starts_with("torch.") || name.starts_with("F.");
  return is_other && !is_builtin_power ? Type::Other : Type::Unknown;
}

// A local variable has a type if all that binds it agrees.
Type type_of_variable(const Node& name, int depth) {
  const Node* scope = syntax::scope_of(name.text(), name);
  if (scope == nullptr || depth == kMaxDepth) return Type::Unknown;
  std::set<Type> types;
  for (const Binding& binding : scope_bindings(*scope, name.text())) {
    const Node* statement = binding.node->parent();
    const bool is_unpacked = statement->is(Kind::tuple);
    if (is_unpacked) statement = statement->parent();
    if (!statement->is(Kind::assign)) return Type::Unknown;
    const Node& value = *statement->child(Field::value);
    types.insert(!is_unpacked ? type_of(value, depth + 1) : is_shape(value) ? Type::Integer : Type::Unknown);
  }
  return types.size() == 1 ? *types.begin() : Type::Unknown;
}

Type type_of(const Node& expression, int depth) {
  switch (expression.kind) {
    case Kind::integer:
      return Type::Integer;
    case Kind::real:
    case Kind::string:
      return Type::Other;
    case Kind::unary_op:
      return type_of(*expression.child(Field::operand), depth);
    case Kind::bin_op:
      return type_of_operation(expression, depth);
    case Kind::call:
      return type_of_call(expression);
    case Kind::name:
      return type_of_variable(expression, depth);
    case Kind::subscript:
      return is_shape(*expression.child(Field::value)) ? Type::Integer : Type::Unknown;
    default:
      return expression.is(Kind::attribute, "pi") ? Type::Other : Type::Unknown;
  }
}

bool is_python_3(const Node& node) {
  const bool is_bare_super =
      node.is(Kind::call) && node.children().size() == 1 && node.child(Field::func)->is(Kind::name, "super");
  return is_bare_super || node.is(Kind::f_string) || node.is(Kind::bin_op, "@") || node.is(Kind::named_expr) ||
         node.is(Kind::nonlocal_stmt) || node.field == Field::annotation || node.field == Field::returns ||
         node.field == Field::kwonlyargs;
}

// Between the operands there are only brackets, comments and the operator.
std::uint32_t operator_offset(const syntax::Tree& tree, const Node& division) {
  const std::string& source = tree.source();
  std::size_t at = source.find_first_of("/#", left_of(division).span.end);
  while (source.at(at) == '#') at = source.find_first_of("/#", source.find('\n', at));
  return static_cast<std::uint32_t>(at);
}

}  // namespace

bool is_python_2(const Unit& unit) {
  return contains(unit.tree.source(), "\n# Rewritten from Python 2 by Kettlecorn.\n");
}

bool needs_python_3(const Unit& unit) { return std::ranges::any_of(unit.tree.root().walk(), is_python_3); }

std::vector<const Node*> integer_divisions(const Unit& unit, const Node& statement) {
  if (unit.futures.contains("division")) return {};
  std::vector<const Node*> found;
  for (const Node& node : statement.walk()) {
    const bool divides = node.is(Kind::bin_op, "/") || node.is(Kind::aug_assign, "/");
    if (divides && type_of_operation(node, 0) != Type::Other) found.push_back(&node);
  }
  return found;
}

bool divides_integers(const Node& division) { return type_of_operation(division, 0) == Type::Integer; }

void round_down(const syntax::Tree& tree, const Node& division, const std::string& helper, syntax::Edits& edits) {
  const std::uint32_t at = operator_offset(tree, division);
  if (divides_integers(division)) return edits.replace({at, at + 1}, "//");
  if (division.is(Kind::aug_assign)) {
    edits.replace({at, at + 2},
                  std::string("= ").append(helper).append("(").append(tree.source(left_of(division))) + ",");
    return edits.insert(division.span.end, ", in_place=True)");
  }
  const bool is_spaced = tree.source()[at - 1] == ' ';
  edits.insert(division.span.begin, helper + "(");
  edits.replace({is_spaced ? at - 1 : at, at + 1}, tree.source()[at + 1] == ' ' ? "," : ", ");
  edits.insert(division.span.end, ")");
}

}  // namespace kettlecorn::mine
