// Makes conversations of several turns from a dataset's written pairs, with no language model.
#pragma once

#include "dataset/pair_rows.hpp"
#include "trajectories/output.hpp"

namespace kettlecorn::trajectories {

enum class Kind : uint8_t { Repair, Optimise };
inline constexpr auto kKinds = names_of<Kind>("repair", "optimise");

struct Options {
  RunOptions run;
  RowChoice rows;
  Kind kind = Kind::Repair;
  int samples = 1;  // of a repair, for each pair
};

Report make_trajectories(const Options& options);

}  // namespace kettlecorn::trajectories
