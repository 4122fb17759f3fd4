#include "run/shard_log.hpp"

#include <fmt/core.h>

#include "store/batch.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "worker/versions.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kRecordFormat = 1;

constexpr const char* kListings = R"(
  DROP TABLE IF EXISTS listings;
  CREATE TABLE listings (source INTEGER PRIMARY KEY, first INTEGER, classes INTEGER, digest TEXT))";

std::string key_of(RunKind kind) { return fmt::format("latest {}", kRunKinds.of(kind)); }

std::string to_text(const ShardRecord& record) {
  const auto& shard = record.shard;
  return dump_json({{"format", kRecordFormat},
                    {"shard", shard ? Json{{"id", shard->id}, {"count", shard->count}} : Json()},
                    {"finished", record.finished},
                    {"plan", record.plan},
                    {"settings", record.settings}});
}

std::optional<ShardRecord> from_text(const std::optional<std::string>& text, const fs::path& folder) {
  if (!text) return std::nullopt;
  const Json json = Json::parse(*text);
  if (json.at("format") > kRecordFormat) {
    throw UserError(folder.string() + " is from a later release: upgrade Kettlecorn");
  }
  ShardRecord record = {.finished = json.at("finished"), .plan = json.at("plan"), .settings = json.at("settings")};
  if (const Json& shard = json.at("shard"); !shard.is_null()) record.shard = {shard.at("id"), shard.at("count")};
  return record;
}

}  // namespace

std::optional<ShardRecord> read_shard_record(Store& store, RunKind kind) {
  return from_text(store.get(key_of(kind)), store.folder());
}

void check_shard_folder(Store& store, RunKind kind, std::optional<Shard> shard) {
  const std::optional<Shard> earlier = read_shard_record(store, kind).value_or(ShardRecord()).shard;
  if (shard && earlier && earlier->count == shard->count && earlier->id != shard->id) {
    throw UserError(
        fmt::format("{} holds shard {}: give each shard a --run-dir of its own", store.folder().string(), earlier->id));
  }
}

ShardLog::ShardLog(Store& store, RunKind kind, std::optional<Shard> shard)
    : store_(&store), kind_(kind), record_{shard} {
  store.put(key_of(kind), to_text(record_));
  if (kind == RunKind::Build) store.database().run_together(kListings);
}

void ShardLog::add(const SourceListing& listing) {
  store_->database().run("INSERT INTO listings VALUES (?, ?, ?, ?)",
                         {listing.source, listing.first, listing.classes, listing.digest});
}

void ShardLog::finish(const std::string& inputs, JudgeOptions options, const Json& settings) {
  // These may differ from node to node, or are among the settings.
  options.device = Device::Auto;
  options.timeout_seconds = 0;
  options.gpu_hold_seconds = 0;
  options.seed = 0;
  record_.finished = true;
  record_.plan = hash_hex({inputs, fingerprint(options), build_id()});
  record_.settings = dump_json(settings);
  store_->put(key_of(kind_), to_text(record_));
}

std::optional<ShardRecord> read_shard_record(StoreSnapshot& store, RunKind kind) {
  return store.has_table("results") ? from_text(store.get(key_of(kind)), store.folder()) : std::nullopt;
}

void for_each_listing(StoreSnapshot& store, const std::function<void(const SourceListing&)>& visit) {
  store.database().run("SELECT source, first, classes, digest FROM listings", {}, [&](const Database::Row& row) {
    visit({row.integer(0), row.integer(1), row.integer(2), row.text(3)});
  });
}

std::set<std::string> copy_results(StoreSnapshot& from, Store& to) {
  std::set<std::string> disputed;
  Batch batch(to.database());
  // A job's key is a hash; the others describe the folder that they are in.
  from.database().run("SELECT key, value FROM results WHERE length(key) = 32", {}, [&](const Database::Row& row) {
    const std::string key = row.text(0);
    const std::string value = row.text(1);
    if (const auto kept = to.get(key); !kept) {
      to.put(key, value);
      batch.count();
    } else if (*kept != value) {
      disputed.insert(key);
    }
  });
  batch.finish();
  return disputed;
}

}  // namespace kettlecorn
