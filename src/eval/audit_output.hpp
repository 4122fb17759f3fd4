#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "judge/verdict.hpp"
#include "store/store.hpp"

namespace kettlecorn {

// What a row is logged as: `7_Net`, or `a1b2/Net` where uuids are text.
std::string audit_row_id(const std::string& uuid, bool is_text, const std::string& entry_point);

// Writes audit.jsonl from the store's log, in the log's order or `by_uuid`.
void write_audit_file(Store& store, bool by_uuid);

// What an audit prints: a line for each row, and the totals. Thread-safe.
class AuditPrinter {
 public:
  explicit AuditPrinter(bool json) : json_(json) {}

  // Counts the row, and returns its line.
  std::string add(const std::string& row_id, std::string_view python_code, std::string_view triton_code,
                  const Verdict& verdict);
  // Prints the totals. Returns how many rows a fault of ours left unjudged.
  int64_t finish();

 private:
  bool json_;
  std::mutex mutex_;
  std::map<Status, int64_t> statuses_;
  int64_t rows_ = 0;
};

}  // namespace kettlecorn
