#pragma once

#include "writer/domain.hpp"

namespace kettlecorn::writer {

// Assertions of what the formulas assumed of layers and plain arguments, and of `more`.
std::vector<Statement> checks_of_settings(const Graph& graph, const Domain& domain, std::vector<Expr> more = {});

}  // namespace kettlecorn::writer
