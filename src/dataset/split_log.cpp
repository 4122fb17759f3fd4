#include "dataset/split_log.hpp"

#include "store/batch.hpp"
#include "util/json.hpp"

namespace kettlecorn {

constexpr const char* kWholeKey = "split log";

void add_to_split_log(Store& store, const std::vector<SplitRow>& rows, bool is_whole) {
  store.put(kWholeKey, "part");
  store.database().run(
      "CREATE TABLE IF NOT EXISTS split_rows (problem INTEGER PRIMARY KEY, split_id TEXT, sketch TEXT)");
  Batch batch(store.database());
  for (const auto& [problem, split_id, text] : rows) {
    store.database().run("INSERT OR REPLACE INTO split_rows VALUES (?, ?, ?)",
                         {problem, split_id, text ? dump_json(*text) : ""});
    batch.count();
  }
  batch.finish();
  if (is_whole) store.put(kWholeKey, "whole");
}

SplitLog read_split_log(StoreSnapshot& store) {
  if (!store.has_table("split_rows")) return {};
  SplitLog log = {.is_whole = store.get(kWholeKey) == "whole"};
  store.database().run("SELECT * FROM split_rows ORDER BY problem", {}, [&](const Database::Row& row) {
    log.rows.push_back({row.integer(0), row.text(1)});
    if (!row.text(2).empty()) log.rows.back().text = Json::parse(row.text(2)).get<Sketch>();
  });
  return log;
}

}  // namespace kettlecorn
