// Decides what one forward kernel saves, and groups its gradients into kernels.
//
// Pointwise work is recomputed. A product, a convolution or a window is never repeated, so its result is saved if a
// gradient needs it; so are a reduction's statistics, which are few.
#pragma once

#include "writer/backward/excerpt.hpp"

namespace kettlecorn::writer {

// One launcher's share of the backward pass.
struct Step {
  std::vector<TermPtr> results;
  const AnchorGradient* anchor = nullptr;
};

class Passes {
 public:
  // Throws Unwritable if a gradient fits no family.
  Passes(Graph& graph, const Domain& domain, const Derivative& derivative);

  // The excerpts refer to this object, and to the names at the time.
  Excerpt excerpt(bool is_forward) const;
  std::optional<Domain> forward_domain(Excerpt& excerpt) const { return forward_domain(excerpt, saved); }
  void name(const Term* tensor, std::string name) { names_[tensor] = std::move(name); }
  Stored stored(const Term& tensor) const;
  // The forward kernel's result, if the term has its values, and otherwise the term.
  const Term* canonical(const Term* term) const { return outputs_.contains(term) ? result.get() : term; }

  TermPtr result;
  std::vector<TermPtr> saved;       // the forward kernel's further results
  std::vector<TermPtr> statistics;  // and attention's, which come after those
  std::vector<Step> steps;

 private:
  bool is_given(const Term& term) const;
  bool is_forward(const Term& term) const { return forward_.contains(&term); }
  std::vector<TermPtr> needed() const;
  std::optional<Domain> forward_domain(Excerpt& excerpt, std::vector<TermPtr> further) const;
  void choose_saved();
  void cut_operands();
  void cut_until_it_fits(const TermPtr& root, std::vector<TermPtr>& pending);
  std::optional<Family> family_of(const std::vector<TermPtr>& results) const;
  std::set<const Term*> reads(const Step& step) const;
  void order_steps();
  void merge_steps();

  Graph& graph_;
  const Domain& domain_;
  const Derivative& derivative_;
  std::vector<TermPtr> roots_;
  std::set<const Term*> forward_;
  std::set<const Term*> outputs_;
  std::set<const Term*> with_values_;  // the tensors of the forward pass whose values are needed
  std::set<const Term*> cuts_;         // the gradients and recomputed values that go through memory
  std::map<const Term*, std::string> names_;
};

}  // namespace kettlecorn::writer
