// What the split needs of every row of a dataset, kept in the store of a run that was made from some of them. A task
// is left out of training if it is like any held-out row, whether or not the run took that one.
#pragma once

#include "dataset/sketch.hpp"
#include "store/store.hpp"

namespace kettlecorn {

struct SplitRow {
  int64_t problem = 0;
  std::string split_id;
  std::optional<Sketch> text;
};

struct SplitLog {
  std::vector<SplitRow> rows;  // by problem
  bool is_whole = false;       // a shard has only its share
};

// The rows of earlier commands stay, as their trajectories do.
void add_to_split_log(Store& store, const std::vector<SplitRow>& rows, bool is_whole);
SplitLog read_split_log(StoreSnapshot& store);

}  // namespace kettlecorn
