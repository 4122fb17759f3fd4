#include "syntax/tree.hpp"

#include <algorithm>
#include <unordered_map>

namespace kettlecorn::syntax {
namespace {

const std::unordered_map<std::string_view, Kind>& kinds() {
  static const std::unordered_map<std::string_view, Kind> table = {
      {"Module", Kind::module},
      {"FunctionDef", Kind::function_def},
      {"AsyncFunctionDef", Kind::function_def},
      {"ClassDef", Kind::class_def},
      {"Return", Kind::return_stmt},
      {"Delete", Kind::delete_stmt},
      {"Assign", Kind::assign},
      {"AugAssign", Kind::aug_assign},
      {"AnnAssign", Kind::ann_assign},
      {"For", Kind::for_stmt},
      {"AsyncFor", Kind::for_stmt},
      {"While", Kind::while_stmt},
      {"If", Kind::if_stmt},
      {"With", Kind::with_stmt},
      {"AsyncWith", Kind::with_stmt},
      {"Match", Kind::match_stmt},
      {"Raise", Kind::raise_stmt},
      {"Try", Kind::try_stmt},
      {"TryStar", Kind::try_stmt},
      {"Assert", Kind::assert_stmt},
      {"Import", Kind::import_stmt},
      {"ImportFrom", Kind::import_from},
      {"Global", Kind::global_stmt},
      {"Nonlocal", Kind::nonlocal_stmt},
      {"Expr", Kind::expr_stmt},
      {"Pass", Kind::pass_stmt},
      {"BoolOp", Kind::bool_op},
      {"NamedExpr", Kind::named_expr},
      {"BinOp", Kind::bin_op},
      {"UnaryOp", Kind::unary_op},
      {"Lambda", Kind::lambda},
      {"IfExp", Kind::if_exp},
      {"Dict", Kind::dict},
      {"Set", Kind::set},
      {"ListComp", Kind::comprehension},
      {"SetComp", Kind::comprehension},
      {"DictComp", Kind::comprehension},
      {"GeneratorExp", Kind::comprehension},
      {"Compare", Kind::compare},
      {"Call", Kind::call},
      {"JoinedStr", Kind::f_string},
      {"Attribute", Kind::attribute},
      {"Subscript", Kind::subscript},
      {"Starred", Kind::starred},
      {"Name", Kind::name},
      {"List", Kind::list},
      {"Tuple", Kind::tuple},
      {"Slice", Kind::slice},
      {"String", Kind::string},
      {"Integer", Kind::integer},
      {"Real", Kind::real},
      {"Boolean", Kind::boolean},
      {"None", Kind::none},
      {"arg", Kind::parameter},
      {"keyword", Kind::keyword},
      {"alias", Kind::alias},
      {"Identifier", Kind::identifier},
      {"comprehension", Kind::for_clause},
      {"ExceptHandler", Kind::except_handler},
      {"MatchAs", Kind::capture},
      {"MatchStar", Kind::capture},
      {"MatchMapping", Kind::capture},
  };
  return table;
}

const std::unordered_map<std::string_view, Field>& fields() {
  static const std::unordered_map<std::string_view, Field> table = {
      {"annotation", Field::annotation},
      {"args", Field::args},
      {"asname", Field::asname},
      {"bases", Field::bases},
      {"body", Field::body},
      {"comparators", Field::comparators},
      {"decorator_list", Field::decorator_list},
      {"default", Field::default_value},
      {"elts", Field::elts},
      {"finalbody", Field::finalbody},
      {"func", Field::func},
      {"generators", Field::generators},
      {"handlers", Field::handlers},
      {"iter", Field::iter},
      {"keys", Field::keys},
      {"keywords", Field::keywords},
      {"kwarg", Field::kwarg},
      {"kwonlyargs", Field::kwonlyargs},
      {"left", Field::left},
      {"names", Field::names},
      {"operand", Field::operand},
      {"orelse", Field::orelse},
      {"returns", Field::returns},
      {"right", Field::right},
      {"slice", Field::slice},
      {"target", Field::target},
      {"targets", Field::targets},
      {"test", Field::test},
      {"value", Field::value},
      {"values", Field::values},
      {"vararg", Field::vararg},
  };
  return table;
}

template <class Enum>
Enum look_up(const std::unordered_map<std::string_view, Enum>& table, std::string_view name) {
  const auto found = table.find(name);
  return found == table.end() ? Enum::other : found->second;
}

constexpr std::size_t kNumbersPerNode = 8;
constexpr std::string_view kBlanks = " \t\f";

std::size_t line_start(std::string_view text, std::size_t offset) {
  return offset == 0 ? 0 : text.rfind('\n', offset - 1) + 1;
}

std::uint32_t narrow(std::size_t offset) { return static_cast<std::uint32_t>(offset); }

// Where the code before a statement ends, so that the tail of a string is never taken for a comment.
std::size_t previous_code_end(const Node& statement) {
  std::size_t end = 0;
  if (const Node* parent = statement.parent()) {
    for (const Node* sibling : parent->children()) {
      if (sibling->span.end <= statement.span.begin) end = std::max<std::size_t>(end, sibling->span.end);
    }
  }
  return end;
}

}  // namespace

const Node* Node::enclosing(Kind wanted) const {
  const Node* node = parent();
  while (node != nullptr && node->kind != wanted) node = node->parent();
  return node;
}

const Node* Node::child(Field role) const {
  for (const Node* node = this + 1; node < this + size_; node += node->size_) {
    if (node->field == role) return node;
  }
  return nullptr;
}

std::vector<const Node*> Node::children() const {
  std::vector<const Node*> result;
  for (const Node* node = this + 1; node < this + size_; node += node->size_) result.push_back(node);
  return result;
}

std::vector<const Node*> Node::children(Field role) const {
  std::vector<const Node*> result = children();
  std::erase_if(result, [role](const Node* node) { return node->field != role; });
  return result;
}

Tree::Tree(std::string source, std::vector<std::string> strings, const std::vector<std::uint32_t>& numbers)
    : source_(std::move(source)), strings_(std::move(strings)), nodes_(numbers.size() / kNumbersPerNode) {
  for (std::size_t index = nodes_.size(); index-- > 0;) {
    const auto row = std::span(numbers).subspan(index * kNumbersPerNode, kNumbersPerNode);
    Node& node = nodes_[index];
    node.kind = look_up(kinds(), strings_.at(row[0]));
    node.text_ = &strings_.at(row[1]);
    node.field = look_up(fields(), strings_.at(row[2]));
    node.stores = row[3] != 0;
    node.to_parent_ = narrow(index) - row[4];
    node.line = static_cast<int>(row[5]);
    node.span = {std::min(row[6], narrow(source_.size())), std::min(row[7], narrow(source_.size()))};
    if (index > 0) nodes_.at(row[4]).size_ += node.size_;
  }
}

Span Tree::name_span(const Node& definition) const {
  const auto decorators = definition.children(Field::decorator_list);
  std::size_t at = definition.span.begin;
  const std::string_view keyword = definition.is(Kind::class_def) ? "class" : "def";
  if (!decorators.empty()) {
    // Comments may stand between the last decorator and the definition.
    at = decorators.back()->span.end;
    do {
      at = source_.find_first_not_of(kBlanks, source_.find('\n', at) + 1);
    } while (source_.compare(at, keyword.size(), keyword) != 0 && source_.compare(at, 5, "async") != 0);
  }
  const std::size_t begin = source_.find_first_not_of(" \t\f\\\n", source_.find(keyword, at) + keyword.size());
  return {narrow(begin), narrow(source_.find_first_of(" \t\f\\([:", begin))};
}

Span Tree::with_comments(const Node& statement) const {
  Span span = statement.span;
  const std::size_t after = source_.find_first_not_of(kBlanks, span.end);
  if (after != std::string::npos && source_[after] == '#') {
    span.end = narrow(std::min(source_.find('\n', after), source_.size()));
  }
  std::size_t begin = line_start(source_, span.begin);
  if (source_.find_first_not_of(kBlanks, begin) != span.begin) return span;
  const std::size_t limit = previous_code_end(statement);
  while (begin > 0) {
    const std::size_t above = line_start(source_, begin - 1);
    const std::string_view line = source({narrow(above), narrow(begin)});
    const bool is_directive = above == line_start(source_, std::min(above, source_.find('\n') + 1)) &&
                              (line.starts_with("#!") || line.find("coding") != std::string_view::npos);
    if (above < limit || line[line.find_first_not_of(kBlanks)] != '#' || is_directive) break;
    begin = above;
  }
  span.begin = narrow(begin);
  return span;
}

std::string dotted_name(const Node& expression) {
  if (expression.is(Kind::name)) return expression.text();
  if (!expression.is(Kind::attribute)) return {};
  const std::string owner = dotted_name(*expression.child(Field::value));
  return owner.empty() ? owner : owner + "." + expression.text();
}

const Node* root_name(const Node& expression) {
  const Node* node = &expression;
  while (node->is(Kind::attribute) || node->is(Kind::subscript)) node = node->child(Field::value);
  return node->is(Kind::name) ? node : nullptr;
}

const Node* find_definition(const Node& owner, std::string_view name) {
  const Node* found = nullptr;
  for (const Node* statement : owner.children(Field::body)) {
    if (statement->is(Kind::function_def, name) || statement->is(Kind::class_def, name)) found = statement;
  }
  return found;
}

const Node* keyword_argument(const Node& call, std::string_view name) {
  for (const Node* keyword : call.children(Field::keywords)) {
    if (keyword->text() == name) return keyword->child(Field::value);
  }
  return nullptr;
}

std::vector<const Node*> parameters(const Node& function) {
  std::vector<const Node*> result = function.children();
  std::erase_if(result, [](const Node* node) { return !node->is(Kind::parameter); });
  return result;
}

bool is_main_guard(const Node& statement) {
  if (!statement.is(Kind::if_stmt)) return false;
  const Node& test = *statement.child(Field::test);
  return test.is(Kind::compare, "==") &&
         std::ranges::any_of(test.children(), [](const Node* side) { return side->is(Kind::string, "__main__"); });
}

std::string_view bound_name(const Node& alias) {
  if (const Node* as_name = alias.child(Field::asname)) return as_name->text();
  return std::string_view(alias.text()).substr(0, alias.text().find('.'));
}

}  // namespace kettlecorn::syntax
