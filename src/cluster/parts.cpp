#include "cluster/parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

// A shard's record counts before a whole run's: a build's folder may also hold a shard of an audit.
std::optional<Part> read_part(const fs::path& folder) {
  StoreSnapshot store(folder);
  std::optional<Part> found;
  for (const RunKind kind : {RunKind::Build, RunKind::Eval, RunKind::Audit, RunKind::Trajectories}) {
    const auto record = read_shard_record(store, kind);
    if (!record || (kind != RunKind::Build && !record->shard)) continue;
    if (!found || (record->shard && !found->record.shard)) found = {folder, kind, *record};
  }
  return found;
}

int64_t missed_earlier(const Part& part) {
  return Json::parse(part.record.settings).value("missing_shards", int64_t{0});
}

// A merged build has its merge's exclusions, and the rows of any later command, which the shards beside it lack.
bool is_whole_build(const Part& part) {
  return part.kind == RunKind::Build && !part.record.shard && part.record.finished && missed_earlier(part) == 0;
}

std::optional<Part> part_if_any(const fs::path& folder) {
  return is_present(folder / "kettlecorn.sqlite") ? read_part(folder) : std::nullopt;
}

std::vector<Part> parts_in(const fs::path& folder, bool among_others) {
  if (const auto own = among_others ? part_if_any(folder) : std::nullopt; own && is_whole_build(*own)) return {*own};
  std::vector<Part> parts;
  for (const fs::path& above : {folder / kShardsFolder, folder}) {
    std::error_code ignored;
    for (const fs::path& inner : std::set<fs::path>(fs::directory_iterator(above, ignored), {})) {
      const auto part = part_if_any(inner);
      if (part && part->record.shard) parts.push_back(*part);
    }
    if (!parts.empty()) return parts;
  }
  if (const auto part = read_part(folder)) return {*part};
  throw UserError(folder.string() + " holds no build, and no shard of an eval, an audit or trajectories");
}

UserError mismatch(const Part& one, const Part& other, const std::string& how) {
  return UserError(fmt::format("{} and {} {}", one.folder.string(), other.folder.string(), how));
}

// With the defaults of those that an earlier release did not have.
Json settings_of(const Part& part) {
  Json settings = Json::parse(part.record.settings);
  settings.emplace("backward", false);
  if (part.kind == RunKind::Build) settings.emplace("size", "small");
  return settings;
}

std::string common_settings(const std::vector<Part>& parts) {
  Json common = settings_of(parts.front());
  std::set<std::string> devices;
  for (const Part& part : parts) {
    const Json settings = settings_of(part);
    for (const std::string_view device : split(settings.at("device").get_ref<const std::string&>(), '+')) {
      devices.emplace(device);
    }
    for (const auto& [key, value] : common.items()) {
      const Json theirs = settings.value(key, Json());
      // Each row says where it was judged, but scores cannot mix devices. Exclusions may differ, since the merge
      // applies its own.
      const bool may_differ = key == "device" ? part.kind == RunKind::Build || part.kind == RunKind::Audit
                                              : key == "exclude_tasks" || key == "keep_benchmarks";
      if (may_differ || theirs == value || key == "shard" || key == "missing_shards") continue;
      throw mismatch(parts.front(), part, fmt::format("differ in {}: {} and {}", key, value.dump(), theirs.dump()));
    }
  }
  common["device"] = join({devices.begin(), devices.end()}, "+");
  common.erase("shard");
  common.erase("missing_shards");
  return dump_json(common);
}

std::vector<std::vector<Part>> group_by_run(const std::vector<Part>& parts) {
  std::vector<std::vector<Part>> runs;
  std::map<std::string, size_t> by_plan;
  for (const Part& part : parts) {
    const size_t place = part.record.shard ? by_plan.emplace(part.record.plan, runs.size()).first->second : runs.size();
    if (place == runs.size()) runs.emplace_back();
    runs[place].push_back(part);
  }
  for (std::vector<Part>& run : runs) {
    std::ranges::stable_sort(run, {}, [](const Part& part) { return part.record.shard.value_or(Shard()).id; });
    for (size_t i = 1; i < run.size(); ++i) {
      const Shard before = run[i - 1].record.shard.value_or(Shard());
      const Shard shard = run[i].record.shard.value_or(Shard());
      if (shard.count != before.count) {
        throw mismatch(run[i - 1], run[i], "were made with different --num-shards: name the folders of one run");
      }
      if (shard.id == before.id) throw mismatch(run[i - 1], run[i], fmt::format("are both shard {}", shard.id));
    }
  }
  return runs;
}

std::vector<std::string> missing_ids(const std::vector<Part>& run) {
  std::vector<std::string> ids;
  auto next = run.begin();
  for (int64_t id = 0; id < run.front().record.shard.value_or(Shard()).count; ++id) {
    if (next != run.end() && next->record.shard.value_or(Shard()).id == id) {
      ++next;
    } else {
      ids.push_back(std::to_string(id));
    }
  }
  return ids;
}

std::vector<Part> finished_parts(const std::vector<fs::path>& folders, bool partial) {
  std::vector<Part> parts;
  std::set<fs::path> seen;
  for (const fs::path& folder : folders) {
    for (Part& part : parts_in(folder, folders.size() > 1)) {
      if (!seen.insert(fs::canonical(part.folder)).second) continue;
      if (!parts.empty() && part.kind != parts.front().kind)
        throw mismatch(parts[0], part, "are of different commands");
      if (part.record.finished) {
        parts.push_back(std::move(part));
      } else if (!partial || !part.record.shard) {
        throw UserError(part.folder.string() + " has not finished: wait for it, or run its command again");
      }
    }
  }
  if (parts.empty()) throw UserError("no shard has finished");
  return parts;
}

}  // namespace

void Part::confirm(StoreSnapshot& store) const {
  const auto now = read_shard_record(store, kind);
  if (!now || !now->finished || now->plan != record.plan || now->settings != record.settings) {
    throw UserError(folder.string() + " was run again during the merge: wait for it, and merge again");
  }
}

Parts find_parts(const std::vector<fs::path>& folders, bool partial) {
  const std::vector<Part> found = finished_parts(folders, partial);
  Parts parts = {.kind = found.front().kind, .settings = common_settings(found)};
  parts.runs = group_by_run(found);
  if (partial && parts.kind != RunKind::Build) throw UserError("--partial is only for builds");

  const Part* incomplete = nullptr;
  std::string message;
  for (const std::vector<Part>& run : parts.runs) {
    const std::vector<std::string> ids = missing_ids(run);
    const bool rival = parts.kind == RunKind::Build ? incomplete != nullptr && !ids.empty() : &run != parts.runs.data();
    if (rival) {
      throw mismatch(incomplete != nullptr ? *incomplete : parts.runs[0][0], run.front(),
                     "are shards of different runs: their inputs or their options differ");
    }
    if (ids.empty()) continue;
    incomplete = &run.front();
    parts.missing = std::ssize(ids);
    message = fmt::format("{} {} of {} {} missing", ids.size() == 1 ? "shard" : "shards", shorten(join(ids, ","), 2000),
                          ids.size() + run.size(), ids.size() == 1 ? "is" : "are");
  }
  if (parts.missing > 0 && !partial) {
    throw UserError(message + (parts.kind == RunKind::Build ? " (--partial joins the others)" : ""));
  }
  if (parts.missing > 0) fmt::print(stderr, "kettlecorn: {}\n", message);
  for (const Part& part : found) {
    const int64_t missed = missed_earlier(part);
    if (missed == 0) continue;
    fmt::print(stderr, "kettlecorn: {} was merged without {}\n", part.folder.string(), format_count(missed, "shard"));
    parts.missing += missed;
  }
  return parts;
}

}  // namespace kettlecorn
