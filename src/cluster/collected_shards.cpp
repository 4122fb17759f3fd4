#include "cluster/collected_shards.hpp"

#include <fmt/core.h>

#include "spec/python_file.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

constexpr const char* kKey = "ray";
constexpr int64_t kFormat = 1;

std::string key_of(int64_t shard) { return fmt::format("collected {}", shard); }

}  // namespace

CollectedShards::CollectedShards(Store& store, const std::string& command, int64_t count, int64_t usual)
    : store_(&store) {
  const Json last = Json::parse(store.get(kKey).value_or("{}"));
  name_ = last.value("name", fmt::format("{:016x}", random_seed()));
  count_ = count > 0 ? count : last.value("count", usual);
  round_ = last.value("round", int64_t{0});
  run_id_ = hash_hex({command, std::to_string(count_), std::to_string(round_)});
  save();
}

void CollectedShards::save() {
  store_->put(kKey, dump_json({{"format", kFormat}, {"name", name_}, {"count", count_}, {"round", round_}}));
}

fs::path CollectedShards::folder(int64_t shard) const {
  return store_->folder() / ".shards" / Shard{shard, count_}.name();
}

bool CollectedShards::has(int64_t shard) const {
  return store_->get(key_of(shard)) == run_id_ && fs::exists(folder(shard));
}

void CollectedShards::add(int64_t shard) { store_->put(key_of(shard), run_id_); }

void CollectedShards::close() {
  ++round_;
  save();
}

std::string stamp_files(const std::vector<fs::path>& paths) {
  std::string stamp;
  std::error_code ignored;
  const auto add = [&](const fs::path& file) {
    stamp = hash_hex({stamp, file.string(), std::to_string(fs::file_size(file, ignored)),
                      std::to_string(fs::last_write_time(file, ignored).time_since_epoch().count())});
  };
  for (const fs::path& path : paths) {
    if (!fs::is_directory(path, ignored) || ::access(path.c_str(), R_OK) != 0) {
      add(path);
    } else {
      for (const fs::path& file : find_files(path, ".py")) add(path / file);
    }
  }
  return stamp;
}

}  // namespace kettlecorn
