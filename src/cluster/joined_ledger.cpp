#include "cluster/joined_ledger.hpp"

#include <fmt/core.h>

#include "store/batch.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/status_line.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

std::map<int64_t, SourceListing> listings_of(StoreSnapshot& store) {
  std::map<int64_t, SourceListing> listings;
  for_each_listing(store, [&](const SourceListing& listing) { listings[listing.source] = listing; });
  return listings;
}

}  // namespace

void JoinedLedger::list_sources(const Part& part, Sources& sources, bool partial) {
  StoreSnapshot store(part.folder);
  part.confirm(store);
  const auto listings = listings_of(store);
  read_sources(store.database(), [&](const SourceRecord& source) {
    Joined& joined = sources[source.number];
    const auto listing = listings.find(source.number);
    if (listing == listings.end()) {
      joined.failed.push_back(&part);
    } else if (joined.reader == nullptr) {
      joined.reader = &part;
      joined.listing = listing->second;
      joined.sha = source.sha;
    } else if (joined.listing.digest != listing->second.digest || joined.listing.classes != listing->second.classes) {
      const std::string seen = joined.sha == source.sha ? "" : fmt::format(" ({} and {})", joined.sha, source.sha);
      throw UserError(
          fmt::format("{} was not the same for {} as for {}{}: name its commit or version, and run the shards again",
                      source.label, joined.reader->folder.string(), part.folder.string(), seen));
    }
    if (joined.reader == nullptr) return;
    for (const Part* failed : std::exchange(joined.failed, {})) {
      const std::string gap = fmt::format("{} could not read its share of {}, which {} could", failed->folder.string(),
                                          one_line(source.label), joined.reader->folder.string());
      if (!partial) throw UserError(gap + ": run it again");
      if (incomplete_.insert(failed).second) fmt::print(stderr, "kettlecorn: {}\n", gap);
    }
  });
}

JoinedLedger::JoinedLedger(const Parts& parts, bool partial) : parts_(&parts) {
  int64_t number = 0;
  int64_t classes = 0;
  bool any_read = false;
  for (const std::vector<Part>& run : parts.runs) {
    Sources& sources = runs_.emplace_back();
    for (const Part& part : run) list_sources(part, sources, partial);
    for (auto& [own_number, joined] : sources) {
      joined.listing.source = number++;
      joined.listing.first = classes;
      classes += joined.listing.classes;
      any_read |= joined.reader != nullptr;
    }
  }
  if (!any_read) throw UserError("no source could be read");
}

void JoinedLedger::copy_part(const Part& part, const Sources& sources, Store& store, Ledger& ledger,
                             bool keep_excluded) {
  StoreSnapshot from(part.folder);
  part.confirm(from);
  const std::set<std::string> disputed = copy_results(from, store);
  // A class keeps the very task and pair that its shard verified.
  const auto keep_own = [&](std::string& key) {
    if (!disputed.contains(key)) return;
    const std::string value = from.get(key).value_or("");
    key = hash_hex({key, value});
    store.put(key, value);
  };
  const auto listings = listings_of(from);
  Batch batch(store.database());
  read_sources(from.database(), [&](SourceRecord source) {
    const Joined& joined = sources.at(source.number);
    if (&part != (joined.reader != nullptr ? joined.reader : joined.failed.front())) return;
    from.database().run("SELECT message FROM skipped_files WHERE source = ? ORDER BY rowid", {source.number},
                        [&](const Database::Row& row) { ledger.add_skipped_file(joined.listing.source, row.text(0)); });
    source.number = joined.listing.source;
    ledger.add(source);
  });
  read_classes(from.database(), [&](ClassRecord record) {
    const SourceListing& joined = sources.at(record.source).listing;
    record.number += joined.first - listings.at(record.source).first;
    record.source = joined.source;
    keep_own(record.task_key);
    keep_own(record.pair_key);
    const auto dropped_as = [&](DropReason reason) { return record.drop && record.drop->reason == reason; };
    if (dropped_as(DropReason::Duplicate) || (dropped_as(DropReason::Excluded) && !keep_excluded)) record.drop.reset();
    ledger.add(record);
    batch.count();
  });
  batch.finish();
}

void JoinedLedger::copy(Store& store, Ledger& ledger, ShardLog& log, bool keep_excluded) const {
  StatusLine status("stores", "merged");
  int64_t count = 0;
  for (const std::vector<Part>& run : parts_->runs) count += std::ssize(run);
  status.expect(count);
  for (size_t run = 0; run < runs_.size(); ++run) {
    for (const Part& part : parts_->runs[run]) {
      copy_part(part, runs_[run], store, ledger, keep_excluded);
      status.advance(true, false);
    }
    for (const auto& [number, joined] : runs_[run]) {
      if (joined.reader != nullptr) log.add(joined.listing);
    }
  }
}

}  // namespace kettlecorn
