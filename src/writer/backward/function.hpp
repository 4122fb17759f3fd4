// A kernel with its backward pass, as a `torch.autograd.Function`.
#pragma once

#include "writer/launchers.hpp"
#include "writer/operator_table.hpp"

namespace kettlecorn::writer {

// Like Launchers::add.
LauncherCall add_function(const Trace& trace, const OperatorTable& table, Graph& graph, const Domain& domain,
                          const std::string& owner, Launchers& launchers);

// For a kernel that needed no gradient when it was traced: makes its launcher assert that it still needs none.
void assume_no_gradient(const Trace& trace, const OperatorTable& table, Graph& graph, const Domain& domain);

}  // namespace kettlecorn::writer
