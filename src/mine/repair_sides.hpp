// Repairs of an image's sides, or a sequence's length, that one failure suggests. See also SideSearch.
#pragma once

#include "mine/input_changes.hpp"

namespace kettlecorn::mine {

class SideRepairs : public InputChanges {
 public:
  using InputChanges::InputChanges;

  void try_other_sides();

 protected:
  void multiply_sides(int cost, std::int64_t times, std::int64_t parts);
  // Makes images square with their sides scaled, and perhaps rounded to the nearest size that data sets have.
  void scale_sides(int cost, double factor, bool to_usual);

 private:
  void round_sides_up();
};

}  // namespace kettlecorn::mine
