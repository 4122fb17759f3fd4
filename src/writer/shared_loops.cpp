#include "writer/shared_loops.hpp"

#include <algorithm>

#include "writer/tidy.hpp"

namespace kettlecorn::writer {
namespace {

auto end_of_loop(const Function& kernel) {
  const auto loop = std::ranges::find(kernel.body, Statement::Kind::Loop, &Statement::kind);
  return loop == kernel.body.end() ? kernel.body.begin() : loop + 1;
}

}  // namespace

std::optional<Function> main_loop(const Function& kernel) {
  Function loop = {.body = {kernel.body.begin(), end_of_loop(kernel)}};
  const Function rest = {.body = {end_of_loop(kernel), kernel.body.end()}};
  if (loop.body.empty()) return std::nullopt;
  std::vector<Expr> results;
  for (const Statement& statement : loop.body) {
    const bool is_result = statement.kind == Statement::Kind::Assign && statement.target.is(Expr::Kind::Variable) &&
                           reads(rest, statement.target.variable());
    if (is_result)
      results.insert(statement.target.variable()->is_updated ? results.begin() : results.end(), statement.target);
  }
  std::ranges::copy_if(kernel.parameters, std::back_inserter(loop.parameters),
                       [&](const Expr& parameter) { return reads(loop, parameter.variable()); });
  loop.body.push_back({Statement::Kind::Return, {}, tuple(results)});
  return loop;
}

Function with_call_of_main_loop(const Function& kernel, const std::string& function) {
  const Function loop = main_loop(kernel).value();
  Function shorter = {kernel.parameters,
                      {{Statement::Kind::Assign, loop.body.back().value, call(function, loop.parameters)}}};
  shorter.body.insert(shorter.body.end(), end_of_loop(kernel), kernel.body.end());
  return shorter;
}

}  // namespace kettlecorn::writer
