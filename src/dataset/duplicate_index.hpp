#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "dataset/sketch.hpp"

namespace kettlecorn {

// What a task is recognised by.
struct Signature {
  uint64_t graph = 0;  // zero matches nothing
  std::optional<Sketch> text;
  uint64_t operators = 0;  // a hash of the set of operators; two texts match only if it is equal
};

// Finds an earlier task with the same graph or nearly the same text, in constant time and about 450 bytes for a task.
// Texts are compared only if a band of their sketches is equal.
class DuplicateIndex {
 public:
  struct Match {
    int64_t number;
    bool by_graph;

    std::string describe(const std::string& other) const {
      return (by_graph ? "the same graph as " : "nearly the same text as ") + other;
    }
  };

  // `expected` is about how many tasks will be added.
  DuplicateIndex(size_t expected, double least_similarity);

  void add(int64_t number, const Signature& signature);
  // The first task with this graph, or else the one with the nearest text.
  std::optional<Match> find(const Signature& signature) const;

 private:
  static constexpr size_t kBands = 16;
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Entry {
    int64_t number;
    uint64_t operators;
    Sketch text;
    std::array<uint32_t, kBands> next;  // in each of its buckets
  };

  size_t bucket(const Sketch& text, uint64_t operators, size_t band) const;

  double least_similarity_;
  std::unordered_map<uint64_t, int64_t> graphs_;
  std::vector<Entry> entries_;
  std::vector<uint32_t> buckets_;  // the latest entry of each; every band has a range of its own
};

}  // namespace kettlecorn
