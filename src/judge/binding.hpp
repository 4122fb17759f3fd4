#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "judge/operators.hpp"

namespace kettlecorn {

// One of a model's tensors, as its constructor left it.
struct Weight {
  std::string name;
  std::string same_as;  // its first name, if it has several
  std::string kind;     // "parameter", "buffer" or "attribute"
  Shape shape;
  std::string dtype;
  bool constant = false;
  uint64_t digest = 0;           // of its values in order
  int64_t unordered_digest = 0;  // of its values in any order
  // Known for the reference's:
  bool seeded = false;     // drawn at random, though not a parameter
  bool stateful = false;   // `forward` changes it
  bool perturbed = false;  // it started constant, and the judge has changed it
  double gain = 1;         // by which the judge has scaled it up
  KC_FIELDS(name, same_as, kind, shape, dtype, constant, digest, unordered_digest, seeded, stateful, perturbed, gain)

  bool is_float() const { return dtype.find("float") != std::string::npos; }
};

struct Binding {
  struct Pair {
    Weight reference;
    std::string candidate;
    bool changes = false;  // its value is not the one that the candidate started with
  };
  std::vector<Pair> pairs;
  std::vector<Weight> unbound;          // the reference's, with no place in the candidate
  std::map<std::string, double> gains;  // for the candidate's own arrangements of weights that were scaled up
};

// Finds a place in the candidate for each of the reference's weights: by name, then by equal initial value, then by
// shape and order. Masks and tables are part of the code, and stay as the candidate made them.
Binding bind_weights(const std::vector<Weight>& reference, const std::vector<Weight>& candidate);

}  // namespace kettlecorn
