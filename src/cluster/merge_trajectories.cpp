#include "cluster/merge.hpp"

namespace kettlecorn {

trajectories::Report merge_trajectories(const Parts& parts, Store& store) {
  const Json settings = Json::parse(parts.settings);
  trajectories::Output output(store, settings);
  store.settle_seed(settings.at("seed").get<uint64_t>());
  for (const Part& part : parts.runs.front()) {
    StoreSnapshot from(part.folder);
    part.confirm(from);
    copy_results(from, store);
    output.add_all(from);
  }
  return output.finish();
}

}  // namespace kettlecorn
