#pragma once

#include <map>
#include <set>
#include <vector>

#include "cluster/parts.hpp"
#include "dataset/ledger.hpp"

namespace kettlecorn {

// The sources and classes of builds' shards, numbered as one machine would have numbered them.
class JoinedLedger {
 public:
  // Only reads. Throws a UserError if no source was read, if two shards saw different contents in one, or, unless
  // `partial`, if one shard could not read what another could.
  JoinedLedger(const Parts& parts, bool partial);

  // Copies the results too. What a shard dropped as a duplicate comes back, and so does what it excluded unless
  // `keep_excluded`.
  void copy(Store& store, Ledger& ledger, ShardLog& log, bool keep_excluded) const;

  // How many shards could not read their share of a source that others could.
  int64_t incomplete_shards() const { return std::ssize(incomplete_); }

 private:
  struct Joined {
    std::string sha;                  // as the reader saw it
    SourceListing listing;            // with the numbers of the joined ledger
    const Part* reader = nullptr;     // the first shard that read it
    std::vector<const Part*> failed;  // those that could not, while there is no reader
  };
  using Sources = std::map<int64_t, Joined>;  // by their number in their own run

  void list_sources(const Part& part, Sources& sources, bool partial);
  static void copy_part(const Part& part, const Sources& sources, Store& store, Ledger& ledger, bool keep_excluded);

  const Parts* parts_;
  std::vector<Sources> runs_;
  std::set<const Part*> incomplete_;
};

}  // namespace kettlecorn
