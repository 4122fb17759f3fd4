#include "writer/checks.hpp"

#include <algorithm>

namespace kettlecorn::writer {

std::vector<Statement> checks_of_settings(const Graph& graph, const Domain& domain, std::vector<Expr> more) {
  std::vector<Expr> all;
  for (const size_t index : domain.operations) {
    const Operation& operation = graph.operations[index];
    if (operation.role != Operation::Role::Inactive)
      all.insert(all.end(), operation.checks.begin(), operation.checks.end());
  }
  std::ranges::move(more, std::back_inserter(all));
  std::vector<Statement> checks;
  std::set<std::string> seen;
  for (const Expr& check : all) {
    if (seen.insert(check.key()).second) checks.push_back({Statement::Kind::Assert, {}, check});
  }
  return checks;
}

}  // namespace kettlecorn::writer
