// How a reduction's axes are shared among its programs.
#pragma once

#include "writer/launcher.hpp"
#include "writer/schedule.hpp"

namespace kettlecorn::writer {

// A program covers one index of `outer`, a block of `kept`, and all of `reduced`.
struct Layout {
  Axes outer;
  Axes kept;
  Axes reduced;
  bool is_column = false;
  ReductionSchedule schedule;
};

// Names the axes, reads their sizes, allocates the result, and says which axes are kept and which reduced.
Layout lay_out_reduction(Launcher& launcher);

// Whether the result has the reduced axes, as a norm's does.
bool stores_all(const Launcher& launcher, const Layout& layout);

// The reductions in the order in which they can be made.
std::vector<std::vector<Use>> passes_of(const Domain& domain);

}  // namespace kettlecorn::writer
