#include "synth/sampled_tasks.hpp"

#include "spec/python_file.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

std::unique_ptr<StoreSnapshot> open_if_sampled(const fs::path& folder) {
  if (!fs::exists(folder / kSynthStore / "kettlecorn.sqlite")) return nullptr;
  auto store = std::make_unique<StoreSnapshot>(folder / kSynthStore);
  const auto settings = store->has_table("results") ? store->get(kSynthSettingsKey) : std::nullopt;
  if (!settings || !Json::parse(*settings).at("model").is_null()) return nullptr;
  return store;
}

}  // namespace

bool SampledTasks::contains(const fs::path& file) {
  const auto [entry, is_new] = stores_.try_emplace(file.parent_path());
  if (is_new) entry->second = open_if_sampled(file.parent_path());
  const auto written = entry->second ? entry->second->get(synth_hash_key(file.filename())) : std::nullopt;
  try {
    return written && *written == hash_hex({read_python_file(file)});
  } catch (const UserError&) {
    return false;  // reading its task reports that later
  }
}

}  // namespace kettlecorn
