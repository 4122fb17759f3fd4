// A kernel with its backward pass, as a `torch.autograd.Function`.
#pragma once

#include "writer/launchers.hpp"
#include "writer/operator_table.hpp"

namespace kettlecorn::writer {

// Like Launchers::add.
LauncherCall add_function(const Trace& trace, const OperatorTable& table, Graph& graph, const Domain& domain,
                          const std::string& owner, Launchers& launchers);

}  // namespace kettlecorn::writer
