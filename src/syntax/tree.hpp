// A Python syntax tree: CPython's `ast`, flattened into one array in pre-order, with a byte span on every node.
//
// It departs from `ast` where that is simpler to use:
// - A node's one name, operator or constant is its `text()`.
// - Parameters hang directly on their function or lambda, in source order, and each holds its own default.
// - A dictionary's keys and values alternate; a value with no key before it is a `**` expansion.
// - The span of a decorated definition starts at its first `@`.
// - Nodes that `ast` gives no position (comprehension clauses, `with` items, identifiers) have their parent's.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn::syntax {

// Byte offsets into Tree::source(); `end` is one past the last byte.
struct Span {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  bool contains(Span other) const { return begin <= other.begin && other.end <= end; }
  bool operator==(const Span&) const = default;
};

// What text() holds is given beside the kinds that have one.
enum class Kind : std::uint8_t {
  other,
  module,
  // Statements.
  function_def,  // its name
  class_def,     // its name
  return_stmt,
  delete_stmt,
  assign,
  aug_assign,  // the operator, without "="
  ann_assign,
  for_stmt,
  while_stmt,
  if_stmt,
  with_stmt,
  match_stmt,
  raise_stmt,
  try_stmt,
  assert_stmt,
  import_stmt,
  import_from,  // the module, with its leading dots
  global_stmt,
  nonlocal_stmt,
  expr_stmt,
  pass_stmt,
  // Expressions.
  bool_op,  // the operator
  named_expr,
  bin_op,    // the operator
  unary_op,  // the operator
  lambda,
  if_exp,
  dict,
  set,
  comprehension,  // of a list, set or dict, or a generator expression
  compare,        // the operators, joined by ","
  call,
  f_string,
  attribute,  // the attribute's name
  subscript,
  starred,
  name,  // the name
  list,
  tuple,
  slice,
  // Constants: the value of a string, the repr of the others.
  string,
  integer,
  real,
  boolean,
  none,
  // Parts of the above.
  parameter,  // its name
  keyword,    // its name; empty for `**`
  alias,      // the imported name
  identifier,
  for_clause,
  except_handler,  // the `as` name, if any
  capture,         // the name that a `match` pattern binds, if any
};

// A node's role in its parent, named as in `ast`.
enum class Field : std::uint8_t {
  other,
  annotation,
  args,  // of a call, or the positional parameters of a function
  asname,
  bases,
  body,
  comparators,
  decorator_list,
  default_value,
  elts,
  finalbody,
  func,
  generators,
  handlers,
  iter,
  keys,
  keywords,
  kwarg,
  kwonlyargs,
  left,
  names,
  operand,
  orelse,
  returns,
  right,
  slice,
  target,
  targets,
  test,
  value,
  values,
  vararg,
};

// Nodes find their relatives by position in the tree's array, so they are handled by reference and never copied.
class Node {
 public:
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  Kind kind = Kind::other;
  Field field = Field::other;
  bool stores = false;  // an assignment's or a `del`'s target
  int line = 0;
  Span span;

  const std::string& text() const { return *text_; }
  bool is(Kind wanted) const { return kind == wanted; }
  bool is(Kind wanted, std::string_view wanted_text) const { return kind == wanted && text() == wanted_text; }

  const Node* parent() const { return to_parent_ == 0 ? nullptr : this - to_parent_; }
  const Node* enclosing(Kind wanted) const;  // the nearest proper ancestor of that kind, or null
  const Node* child(Field role) const;       // the first child in that role, or null
  std::vector<const Node*> children(Field role) const;
  std::vector<const Node*> children() const;
  // This node and everything under it, parents first.
  std::span<const Node> walk() const { return {this, size_}; }
  bool contains(const Node& other) const { return this <= &other && &other < this + size_; }

 private:
  friend class Tree;
  std::uint32_t size_ = 1;
  std::uint32_t to_parent_ = 0;
  const std::string* text_ = nullptr;
};

// Moving a tree keeps pointers to its nodes valid.
class Tree {
 public:
  // `strings` and `numbers` are the reply of kettlecorn.worker.syntax.parse.
  Tree(std::string source, std::vector<std::string> strings, const std::vector<std::uint32_t>& numbers);

  // The parsed text as UTF-8, with "\n" line ends and no byte-order mark.
  const std::string& source() const { return source_; }
  std::string_view source(Span span) const {
    return std::string_view(source_).substr(span.begin, span.end - span.begin);
  }
  std::string_view source(const Node& node) const { return source(node.span); }

  const Node& root() const { return nodes_.front(); }
  std::vector<const Node*> statements() const { return root().children(Field::body); }

  // Where the name of a function or class is written.
  Span name_span(const Node& definition) const;
  // A statement with the comment lines directly above it and the comment after it. It starts at the beginning of a
  // line, unless other code stands before it there, and stops before the final newline.
  Span with_comments(const Node& statement) const;

 private:
  std::string source_;
  std::vector<std::string> strings_;
  std::vector<Node> nodes_;
};

// "a.b.c" for a chain of attributes on a name; empty for any other expression.
std::string dotted_name(const Node& expression);
// The name at the bottom of a chain of attributes and subscripts, or null.
const Node* root_name(const Node& expression);
// The last function or class of that name directly in the body of a module, class or function, or null.
const Node* find_definition(const Node& owner, std::string_view name);
// The value of a call's keyword argument, or null.
const Node* keyword_argument(const Node& call, std::string_view name);
// All parameters of a function or lambda, in source order; `field` tells their sorts apart.
std::vector<const Node*> parameters(const Node& function);
// The name that an import's alias binds: "a" for `import a.b`, "c" for `import a.b as c`.
std::string_view bound_name(const Node& alias);

inline bool is_import(const Node& node) { return node.is(Kind::import_stmt) || node.is(Kind::import_from); }

// `if __name__ == "__main__":`
bool is_main_guard(const Node& statement);

}  // namespace kettlecorn::syntax
