#pragma once

#include <vector>

#include "dataset/ledger.hpp"
#include "run/shard_log.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

// A copy of the ledger of a folder's last finished build. It stays in the store until the next one has finished,
// however often that is interrupted, so that no row is lost by a command that does not reach its class.
//
// A command reaches a class if its ledger has one of that name and path, and two of these agree: the source as it was
// written, the repository's name, and the task. Any one alone may change, or be shared by chance.
class EarlierBuild {
 public:
  // Before the ledger is started anew. Without a finished one, it goes by the rows of the folder's dataset. Throws a
  // UserError if another tool's file is in the place of one of ours.
  EarlierBuild(Store& store, const WorkerSettings& workers);

  // Once the ledger has all of the command's own classes, adds those that it did not reach, as they were. Returns their
  // numbers there. Each has `copies` records in a row, one for each of this command's precisions.
  std::vector<int64_t> keep_unreached(Ledger& ledger, ShardLog& log, int64_t copies);
  // For a command that cannot keep unreached classes. This and the next put the earlier ledger back and throw a
  // UserError, if the folder's dataset would lose rows.
  void refuse_unreached_rows();
  // Call it after one of the two above. It is for rows that failed to run this time, whose pairs may still be right.
  void refuse_failed_rows();
  // Once the new build has finished.
  void discard();

 private:
  void read_dataset(const WorkerSettings& workers);
  void find_unreached();
  bool has_dataset() const;
  [[noreturn]] void refuse(int64_t rows, const std::string& example, const char* advice);

  Store* store_;
  Database* database_;
};

}  // namespace kettlecorn
