// The files in operators/, parsed. They are Python in form, and are never run.
#pragma once

#include <map>
#include <string>

#include "syntax/parser.hpp"

namespace kettlecorn::writer {

// Names are compared without case and underscores, so the layer `LeakyReLU` finds `leaky_relu`.
class OperatorTable {
 public:
  explicit OperatorTable(Parser& parser);

  // What an operator computes, from operators/formulas.py; or null.
  const syntax::Node* formula(std::string_view name) const;
  // From operators/gradients.py, for a formula or one of Triton's operators; or null.
  const syntax::Node* gradient(std::string_view name) const;
  // A function in plain PyTorch that does what the operator does with simpler ones, from operators/expansions.py; or
  // null.
  const syntax::Node* function_expansion(std::string_view name) const;
  const syntax::Node* layer_expansion(std::string_view name) const;
  // Of a node of a formula or a gradient.
  std::string_view source(const syntax::Node& node) const {
    return (formulas_.root().contains(node) ? formulas_ : gradients_).source(node);
  }
  const syntax::Tree& expansions() const { return expansions_; }

 private:
  syntax::Tree formulas_;
  syntax::Tree gradients_;
  syntax::Tree expansions_;
  std::map<std::string, const syntax::Node*> formula_by_name_;
  std::map<std::string, const syntax::Node*> gradient_by_name_;
  std::map<std::string, const syntax::Node*> expansion_by_name_;
};

}  // namespace kettlecorn::writer
