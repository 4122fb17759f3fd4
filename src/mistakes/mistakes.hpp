// The mistakes that language models make in Triton, as changes to a right pair. Each group of kinds is a file.
#pragma once

#include <string>
#include <vector>

#include "judge/options.hpp"
#include "judge/reasons.hpp"
#include "syntax/tree.hpp"

namespace kettlecorn::mistakes {

class Finder;

struct MistakeKind {
  std::string_view name;
  // Its diagnosis holds only if the judge refuses it for one of these.
  std::vector<Reason> reasons;
  void (*find)(Finder&);
  std::string_view group;

  bool explains(std::string_view reason) const;
};

const std::vector<MistakeKind>& all_kinds();

struct Change {
  syntax::Span span;
  std::string text;
};

struct Mistake {
  const MistakeKind* kind = nullptr;
  std::vector<Change> changes;
  std::string diagnosis;  // what is wrong, and how it is mended

  bool overlaps(const Mistake& other) const;
};

struct Pair {
  const syntax::Tree& task;       // its class is `Model`
  const syntax::Tree& candidate;  // as the writer wrote it, with `ModelNew`
  Precision precision = Precision::Fp32;
  Rules rules = Rules::Strict;
};

// Every place where the pair allows this kind.
std::vector<Mistake> find_mistakes(const Pair& pair, const MistakeKind& kind);

// The candidate's text with these, which must not overlap.
std::string with_mistakes(const syntax::Tree& candidate, const std::vector<const Mistake*>& made);

}  // namespace kettlecorn::mistakes
