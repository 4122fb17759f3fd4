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

void clear_split_log(Store& store);
void add_to_split_log(Store& store, const std::vector<SplitRow>& rows);
// Nothing if the store has no such log.
std::optional<std::vector<SplitRow>> read_split_log(StoreSnapshot& store);

}  // namespace kettlecorn
