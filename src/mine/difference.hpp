// A value, kept as what it does not share with another. A repair changes one field of a configuration of hundreds.
#pragma once

#include <vector>

#include "mine/value.hpp"

namespace kettlecorn::mine {

class Difference {
 public:
  Difference(const Value& from, Value to);

  // Gives `to` back.
  Value applied_to(const Value& from) &&;

 private:
  Value outside_;  // without its items, and without keys that are `from`'s
  bool has_same_keys_;
  std::size_t count_;
  std::vector<std::size_t> places_;  // of the items that differ
  std::vector<Difference> items_;
};

}  // namespace kettlecorn::mine
