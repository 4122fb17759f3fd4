// The axes over which one kernel runs, and how each tensor that it reads lies along them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "util/names.hpp"
#include "writer/graph.hpp"

namespace kettlecorn::writer {

enum class Family { Pointwise, Row, Column, Scan, Scatter, Product, Attention, Convolution, Window, Recurrence };
inline constexpr auto kFamilies = names_of<Family>("pointwise", "row", "column", "scan", "scatter", "product",
                                                   "attention", "convolution", "window", "recurrence");

// A term, with the domain's axis for each of its own.
struct Use {
  const Term* term = nullptr;
  Axes axes;

  auto operator<=>(const Use&) const = default;
};

struct Domain {
  // In place of its first anchor, the kernel computes the gradients of that one's operands.
  struct Gradient {
    Use incoming;
    // For attention: its result, peak and total; the gradient of the scores, and from that the first product's.
    std::vector<Use> saved;
    Use given;
    Use chain;
  };

  Family family = Family::Pointwise;
  std::set<size_t> operations;
  Use result;
  std::vector<Use> others;  // that are stored too: with the result's axes, or a reduction's statistics
  std::optional<Gradient> gradient;
  Shape extents;                     // of each axis, as traced
  std::vector<Use> loads;            // the tensors in memory
  std::set<Use> sources;             // those of them that a product, a convolution or a window reads
  std::vector<Use> anchors;          // the terms that are not pointwise, each before those that it needs
  std::optional<Use> concatenation;  // only a pointwise kernel has one
  std::vector<Use> repeats;          // only attention has any, of the heads of its keys and values
  std::set<int> named_axes;          // whose size or position a term reads
  bool fixes_rank = false;
  std::map<Use, std::vector<Axes>> operand_axes;

  bool is_loaded(const Term& term) const;
  bool is_stored(const Use& use) const;
  Use operand(const Use& use, size_t index) const;
  // The tensor under a source's transpositions and scalar factors.
  Use source(const Use& use) const;
  // The axes that a Reduce, Scan, Size or Position acts along.
  Axes acts_along(const Use& use) const;
  Axes repeated_axes() const;
  // The axis along which one operand of the concatenation is laid after the other.
  int part_axis(size_t index) const;
};

// Nothing if no family computes these operations in one kernel. The last gives the result, and those of
// `others` are stored too.
std::optional<Domain> find_domain(const Graph& graph, const std::set<size_t>& operations,
                                  const std::vector<size_t>& others = {});
// Lets the kernel compute one more pointwise value. False if it cannot.
bool add_pointwise(Domain& domain, const Use& value);
// But for a scalar factor, which a product can apply to its result.
bool keeps_values(const Term& term);

bool has_axis(const Axes& axes, int axis);
Axes without(Axes axes, const Axes& removed);
Axes joined(Axes first, const Axes& second);

}  // namespace kettlecorn::writer
