// Differentiates the terms of one kernel. The gradients are terms too, for the same families to compute.
#pragma once

#include "writer/domain.hpp"
#include "writer/operator_table.hpp"

namespace kettlecorn::writer {

// Gradients that take a kernel which is written for one forward anchor, and is no family's own.
struct AnchorGradient {
  TermPtr anchor;
  TermPtr incoming;              // the gradient of its result
  std::vector<TermPtr> results;  // whose operands are all that the kernel reads
  size_t operand = 0;            // of a convolution or a window, whose gradient it is
  // For attention:
  std::vector<TermPtr> saved;  // its result, and each query's peak and total
  TermPtr given;               // stands for the gradient of the scores
  TermPtr chain;               // from that, the gradient of the first product
};

struct Derivative {
  TermPtr incoming;  // the gradient of the kernel's result, which is loaded
  std::map<const Term*, TermPtr> of_loads;
  std::vector<AnchorGradient> anchors;
  std::vector<Expr> checks;                       // on settings that only the gradient depends on
  std::map<const Term*, std::string> operations;  // for each forward term, the name of the one that it is part of
};

// Gradients use these operators besides Triton's. None is ever computed.
inline constexpr std::string_view kShapeOf = "shape";       // only the shape of its operand, a tensor in memory
inline constexpr std::string_view kRowsOf = "rows";         // such a tensor, with all axes but the last as one
inline constexpr std::string_view kOfAnchor = "of_anchor";  // a result of an AnchorGradient

// Throws Unwritable for an operator that has no gradient here.
Derivative differentiate(const Trace& trace, const OperatorTable& table, Graph& graph, const Domain& domain);

// The terms under `roots`, each after its operands. It does not look under a term at which it `stops`.
std::vector<TermPtr> terms_under(const std::vector<TermPtr>& roots, const std::function<bool(const Term&)>& stops);

}  // namespace kettlecorn::writer
