#pragma once

#include "syntax/tree.hpp"

namespace kettlecorn::syntax {

inline bool is_docstring(const Node& statement) {
  return statement.is(Kind::expr_stmt) && statement.child(Field::value)->is(Kind::string);
}

// A function's first statement after its docstring, or the docstring if there is nothing else.
inline const Node& first_statement(const Node& function) {
  const std::vector<const Node*> body = function.children(Field::body);
  return *body.at(body.size() > 1 && is_docstring(*body.front()) ? 1 : 0);
}

}  // namespace kettlecorn::syntax
