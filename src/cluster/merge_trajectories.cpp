#include "cluster/merge.hpp"
#include "dataset/split_log.hpp"

namespace kettlecorn {

trajectories::Report merge_trajectories(const Parts& parts, Store& store) {
  const Json settings = Json::parse(parts.settings);
  trajectories::Output output(store, settings);
  store.settle_seed(settings.at("seed").get<uint64_t>());
  std::vector<SplitRow> split;
  for (const Part& part : parts.runs.front()) {
    StoreSnapshot from(part.folder);
    part.confirm(from);
    copy_results(from, store);
    output.add_all(from);
    std::ranges::move(read_split_log(from).rows, std::back_inserter(split));
  }
  add_to_split_log(store, split, true);
  return output.finish();
}

}  // namespace kettlecorn
